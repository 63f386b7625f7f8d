"""Image input and augmentation for JAX: decode on the host, augment inside the train step.

The names in `__init__.pyi` load on first use, so this import starts neither JAX nor TensorFlow.
"""

from jaxaug._util.packages import lazy_names

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_names(__name__, __file__)
