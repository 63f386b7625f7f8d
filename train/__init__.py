"""The reference training loop. `train.py` is the loop, and `step.py` one step of it."""

from jaxaug._util.packages import lazy_names, require_full_install, require_posix

require_posix("jaxaug.train")
require_full_install("jaxaug.train")
__getattr__, __dir__, __all__ = lazy_names(__name__, __file__)
