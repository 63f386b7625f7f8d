"""RandAugment and its kin, as tables over `jaxaug.transforms`."""

from jaxaug.moved import keep_importable

keep_importable(__name__, "explain")
