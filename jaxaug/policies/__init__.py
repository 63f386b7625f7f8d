"""RandAugment and its kin, as tables over `jaxaug.transforms`."""
