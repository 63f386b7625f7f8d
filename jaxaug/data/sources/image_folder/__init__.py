"""`ImageFolder`."""
