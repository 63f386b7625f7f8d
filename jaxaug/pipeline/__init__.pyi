from .whole import Pipeline as Pipeline
from .whole import load as load
