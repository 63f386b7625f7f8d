"""The inputs that both jaxaug's recipes and their sources are given."""

import numpy as np

PHOTO_SIZES = [(375, 500), (500, 333), (120, 640)]
UPDATES, STEPS_PER_EPOCH, WARMUP_EPOCHS = 20, 2, 3
QUANTILES = np.linspace(0.01, 0.99, 99)


def parameters():
    """With a scale that starts at 0, as that of a residual block's last BatchNorm does."""
    kernel, bias = np.float32(np.sin(np.arange(12.0))).reshape(4, 3), np.float32([0.3, -0.1, 0])
    return {"kernel": kernel, "bias": bias, "scale": np.zeros(3, np.float32)}


def gradients(step):
    """Every other step's is long enough to be clipped."""
    length = 0.05 + step % 2
    return {
        name: np.float32(length * np.cos(np.arange(x.size) * (i + 1) + step / 3)).reshape(x.shape)
        for i, (name, x) in enumerate(parameters().items())
    }


def logits_and_mixed_labels():
    shares = np.float32([[0.85, 0.15, 0], [0.3, 0, 0.7], [0, 1, 0], [0.2, 0.8, 0]])
    return 3 * parameters()["kernel"], shares
