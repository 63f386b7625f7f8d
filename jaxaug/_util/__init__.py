"""What both stages share, and no user imports."""
