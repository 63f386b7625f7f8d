from .inference.trained_model import Run as Run
from .inference.trained_model import load_run as load_run
