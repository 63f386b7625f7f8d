"""PyTorch's own data sets as sources."""

import pytest
import torch
from support import assert_same, load
from torchvision import datasets, transforms


@pytest.mark.parametrize("transform", [None, transforms.PILToTensor(), transforms.ToTensor()])
def test_an_image_folder_gives_the_folders_batches(folder, transform):
    source, options = datasets.ImageFolder(folder, transform), {"sampling": "balanced"}
    assert_same(load(source, 6, pixel_range=(0, 1), **options), load(folder, 6, **options))


def test_a_tensor_data_set(folder):
    [batch] = load(folder, batch_size=37, size=(20, 24), crop="fixed")
    images, labels = torch.tensor(batch["image"]).permute(0, 3, 1, 2), torch.tensor(batch["label"])
    assert_same(load(torch.utils.data.TensorDataset(images, labels), 6), load(folder, 6))
