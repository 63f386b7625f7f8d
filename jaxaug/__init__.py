"""Image input and augmentation for JAX: decode on the host, augment inside the train step.

The names in `__init__.pyi` load on first use, so this import starts neither JAX nor TensorFlow.
"""

import sys as _sys
from typing import Any as _Any

from jaxaug._util.foreign_names import advice_on as _advice_on
from jaxaug._util.packages import is_slim as _is_slim
from jaxaug._util.packages import lazy_names

__version__ = "0.1.0"
_load, _, __all__ = lazy_names(__name__, __file__)
if _is_slim():  # so that `help` and `import *` work
    __all__ = [name for name in __all__ if name not in ("data", "pipeline", "train")]


def __dir__() -> list[str]:
    return list(__all__)


def __getattr__(name: str) -> _Any:
    if advice := _advice_on(name):
        # `from jaxaug import Name` would drop the message of an AttributeError.
        imported = _sys._getframe(1).f_code.co_name == "_handle_fromlist"
        raise (ImportError if imported else AttributeError)(f"jaxaug has no {name}. {advice}")
    return _load(name)
