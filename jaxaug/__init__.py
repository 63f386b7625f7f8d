"""Image input and augmentation for JAX: decode on the host, augment inside the train step.

The names in `__init__.pyi` load on first use, so this import starts neither JAX nor TensorFlow.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
