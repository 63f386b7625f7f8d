"""The concrete transforms, a family in each file, on the bases of `jaxaug.core`."""
