"""Where the configs and the sample data are installed."""

import importlib.resources
from pathlib import Path


def shipped_folder() -> Path:
    return Path(str(importlib.resources.files("jaxaug.configs")))
