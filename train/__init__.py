"""The reference training loop. `train.py` is the loop, and `step.py` one step of it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
