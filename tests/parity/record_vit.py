"""Records the logits that timm gives with its own ViT, for tests/train/test_timm_weights.py."""

import json

import timm
import torch
from support import ROOT, noise

NAME = "vit_tiny_patch16_224.augreg_in21k_ft_in1k"
SIZES = ((224, 224), (96, 160))  # for the second, timm resizes the positions


def logits(size):
    model = timm.create_model(NAME, pretrained=True, img_size=size).eval()
    images = torch.tensor(noise(1, size[0] // 8, size[1] // 8, 3).repeat(8, 1).repeat(8, 2))
    with torch.no_grad():
        return model(images.permute(0, 3, 1, 2) / 127.5 - 1)[0, ::25].tolist()


if __name__ == "__main__":
    cases = [[size, [round(x, 5) for x in logits(size)]] for size in SIZES]
    recorded = {"timm": timm.__version__, "name": f"timm/{NAME}", "cases": cases}
    (ROOT / "tests/train/recorded_vit.json").write_text(json.dumps(recorded) + "\n")
