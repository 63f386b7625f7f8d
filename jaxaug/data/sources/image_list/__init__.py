"""`ImageList`."""
