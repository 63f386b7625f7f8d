from .trained import Run as Run
from .trained import load_run as load_run
