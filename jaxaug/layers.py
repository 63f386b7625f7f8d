"""The 14 layers of `randomAugmentJax`. Each is a transform that takes no arguments.

docs/transforms.md has their params, which `RandomLayers` scales by its magnitude.

Example:
    >>> jaxaug.layers.flipX(jax.random.key(0), np.uint8([[[1], [2]]])).tolist()
    [[[2], [1]]]
"""

from jaxaug.transforms.default_ops import *  # noqa: F403
from jaxaug.transforms.default_ops import BY_NAME

__all__ = sorted(BY_NAME)
