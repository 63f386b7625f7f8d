"""The rules for Albumentations 2."""
