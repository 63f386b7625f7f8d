"""The host stage: on the CPU, it decodes, crops to size and casts. tf.data schedules that.

The names in `__init__.pyi` load on first use, and TensorFlow with them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
