"""Random transforms over `jaxaug.ops`, and the code that runs them on a batch."""
