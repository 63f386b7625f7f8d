"""From the bytes of a file, or an image object, to pixels."""
