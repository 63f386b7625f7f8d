"""The engine: the bases of all transforms, and the code that runs them. No concrete transform."""
