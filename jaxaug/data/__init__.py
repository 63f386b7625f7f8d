"""The host stage: tf.data on the CPU decodes, crops to size and casts. It does nothing else.

The names in `__init__.pyi` load on first use, and TensorFlow with them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
