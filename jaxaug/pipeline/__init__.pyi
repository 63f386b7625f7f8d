from .pipeline import Pipeline as Pipeline
from .pipeline import load as load
