"""The concrete transforms, a family in each file, on the bases of `jaxaug.core`."""

from jaxaug.moved import keep_importable

keep_importable(__name__, "base", "inverse", "targets")
