"""Records what timm's A3 recipe does, for tests/train/test_recipes.py: `make parity-record`."""

import json
import random
from importlib import metadata

import numpy as np
import recipe_cases as cases
import torch
from PIL import Image
from support import ROOT
from timm.data.transforms import RandomResizedCropAndInterpolation
from timm.loss import BinaryCrossEntropy
from timm.optim import create_optimizer_v2
from timm.scheduler import create_scheduler_v2


def updates():
    model = torch.nn.Module()
    for name, value in cases.parameters().items():
        model.register_parameter(name, torch.nn.Parameter(torch.tensor(value)))
    optimizer = create_optimizer_v2(model, "lamb", lr=8e-3, weight_decay=0.02)
    scheduler, _ = create_scheduler_v2(
        optimizer,
        "cosine",
        num_epochs=cases.UPDATES // cases.STEPS_PER_EPOCH,
        warmup_epochs=cases.WARMUP_EPOCHS,
        warmup_lr=1e-4,
        min_lr=1e-6,
    )
    for step in range(cases.UPDATES):
        scheduler.step(step // cases.STEPS_PER_EPOCH)
        for name, gradient in cases.gradients(step).items():
            getattr(model, name).grad = torch.tensor(gradient)
        optimizer.step()
    return {name: value.tolist() for name, value in model.named_parameters()}


def crop_areas(height, width):
    random.seed(0)
    photo, draw = Image.new("1", (width, height)), RandomResizedCropAndInterpolation(160)
    sides = np.array([draw.get_params(photo, draw.scale, draw.ratio)[2:] for _ in range(200_000)])
    return np.quantile(sides.prod(axis=1), cases.QUANTILES, method="inverted_cdf").tolist()


def main():
    logits, labels = map(torch.tensor, cases.logits_and_mixed_labels())
    recorded = {
        "source": {name: metadata.version(name) for name in ("timm", "torch")},
        "parameters": updates(),
        "loss": BinaryCrossEntropy(0.0, target_threshold=0.2)(logits, labels).item(),
        "crop_areas": [crop_areas(*size) for size in cases.PHOTO_SIZES],
    }
    rows = ",\n".join(f' "{name}": {json.dumps(value)}' for name, value in recorded.items())
    (ROOT / "tests/train/recorded_timm.json").write_text("{\n" + rows + "\n}\n")


if __name__ == "__main__":
    main()
