"""The rules for torchvision."""
