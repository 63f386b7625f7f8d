"""Image input and augmentation for JAX: decode on the host, augment inside the train step.

The names in `__init__.pyi` load on first use, so this import starts neither JAX nor TensorFlow.
"""

import sys
from types import ModuleType

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


class _Package(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        """Importing the module `prefetch` would otherwise hide the function of that name."""
        hides = name == "prefetch" and isinstance(value, ModuleType)
        super().__setattr__(name, getattr(value, name) if hides else value)


sys.modules[__name__].__class__ = _Package
