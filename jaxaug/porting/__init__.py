"""Turns the pipelines of torchvision and Albumentations into transforms. It imports neither."""
