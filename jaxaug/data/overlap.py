"""The check that training and validation share no example."""

import numpy as np

from jaxaug.data.sources.base import Source
from jaxaug.errors import InputError


def check_apart(training: Source, validation: Source) -> None:
    """Refuses a file or record that both have. Sources that cannot tell their files pass."""
    theirs = validation.file_ids()
    if theirs is None or (ours := training.file_ids()) is None:
        return
    shared = np.flatnonzero(np.isin(theirs, ours))
    if len(shared):
        raise InputError(
            f"{len(shared)} of the {len(validation)} validation images are training images too, "
            f"such as {validation.name(int(shared[0]))}. Keep them apart, with val_root if "
            "validation's paths start elsewhere; or hold a part out with val_fraction."
        )
