"""Shows what a transform does: in words, and in pictures."""
