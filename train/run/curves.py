"""The picture of a run's metrics."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxaug.train.metrics import SHOWN


def curves(lines: list[dict[str, Any]]) -> Figure:
    panels = {
        "Loss": ("loss", "val_loss"),
        "Validation": [name for name in SHOWN if any(name in line for line in lines)]
        or ["val_top1"],
        "Images a second": ("images_per_second",),
        "Share of time waiting for input": ("input_wait",),
    }
    figure = Figure((10, 6.5), layout="constrained")
    for axes, (title, names) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
        for name in names:
            points = [(line["step"], line[name]) for line in lines if line.get(name) is not None]
            axes.plot(*np.reshape(points, (-1, 2)).T, ".-", label=name)
        axes.set(title=title, xlabel="step")
        axes.set_ylim(bottom=0)
        axes.legend()
    return figure
