"""The check that training and validation share no example."""

from collections.abc import Callable

import numpy as np

from jaxaug.data.sources.source import Source
from jaxaug.errors import InputError


def check_apart(training: Source, validation: Source) -> None:
    """Refuses a file or record that both have. Sources that cannot tell their files pass."""
    if shared := _shared(validation.file_ids(), training.file_ids):
        raise InputError(
            f"{len(shared)} of the {len(validation)} validation images are training images too, "
            f"such as {validation.name(shared[0])}. Keep them apart, with val_root if "
            "validation's paths start elsewhere; or hold a part out with val_fraction."
        )
    if shared := _shared(validation.mask_ids(), training.mask_ids):
        raise InputError(
            f"{len(shared)} validation images, such as {validation.name(shared[0])}, get the masks "
            "of training images. Set val_mask_root to the folder of their own."
        )


def _shared(ids: np.ndarray | None, other_ids: Callable[[], np.ndarray | None]) -> list[int]:
    if ids is None or (others := other_ids()) is None:
        return []
    return np.flatnonzero(np.isin(ids, others)).tolist()
