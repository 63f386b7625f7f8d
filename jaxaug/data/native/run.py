"""Does a table of jobs: reads each image, chooses its crops, decodes those and resizes them."""

from typing import Any

import numba
import numpy as np

from jaxaug.data.native import jobs, jpeg, reading
from jaxaug.data.native.compiling import compiled, jitable
from jaxaug.data.native.jobs import DONE, FILE, NOTHING, PIXELS, RECORD, SIZE
from jaxaug.data.native.jpeg_header import Header, header_of
from jaxaug.data.native.paste import paste
from jaxaug.data.native.system import bytes_at
from jaxaug.data.native.windows import placement

_MOST_SHRINK = 8  # of libjpeg's
_SPARE = 2  # a shrunk window keeps this many pixels for each of the output's, along both axes


@jitable
def _measured(job: Any, data: np.ndarray, settings: Any) -> Header:
    """Sets the job's size to that of a JPEG that is decoded here."""
    found = header_of(data)
    orientation = 1 if settings.exif == jobs.EXIF_IGNORED else found.orientation
    upright = orientation == 1 or (orientation > 1 and settings.exif == jobs.EXIF_APPLIED)
    if found.height and upright and settings.decodes_jpeg:
        job.height = found.width if orientation >= 5 else found.height
        job.width = found.height if orientation >= 5 else found.width
    return Header(found.height, found.width, orientation, *found[3:])


@jitable
def placed(job: Any, views: Any, uniforms: np.ndarray, placements: np.ndarray) -> bool:
    """False for a size that is off the grid, or for a window outside the image, whose file has
    changed since it was measured.
    """
    for v in range(len(views)):
        boxes, grid = placements[v], views[v].grid
        if job.height % grid or job.width % grid:
            return False
        down, across = job.height // grid, job.width // grid
        drawn = boxes[0], boxes[1], boxes[2], boxes[3]
        window, target = placement(views[v], down, across, uniforms[v], drawn)
        for i in range(4):
            boxes[i], boxes[4 + i] = window[i] * grid, target[i] * grid
        top, left, height, width = window
        if not (0 <= top < top + height <= down and 0 <= left < left + width <= across):
            return False
    return True


@jitable
def _needed(placements: np.ndarray, draft: int) -> tuple[int, int, int, int, int]:
    """The top, bottom, left and right of all windows, and by how much the image may be shrunk."""
    top, bottom, left, right, shrink = 2**62, 0, 2**62, 0, _MOST_SHRINK if draft else 1
    for v in range(len(placements)):
        boxes = placements[v]
        top, bottom = min(top, boxes[0]), max(bottom, boxes[0] + boxes[2])
        left, right = min(left, boxes[1]), max(right, boxes[1] + boxes[3])
        while shrink > 1 and min(boxes[2] // boxes[6], boxes[3] // boxes[7]) < _SPARE * shrink:
            shrink //= 2
    return top, bottom, left, right, shrink


_SIGNATURE = numba.void(
    *(numba.from_dtype(table)[::1] for table in (jobs.JOB, jobs.VIEW, jobs.SETTINGS)),
    numba.float64[:, :, ::1],
    numba.intp[:, :, ::1],
    numba.uint8[::1].copy(readonly=True),
    numba.int64[:, ::1],
    numba.boolean,
)


@compiled(_SIGNATURE)
def run_jobs(
    table: Any,
    views: Any,
    settings: Any,
    uniforms: np.ndarray,
    placements: np.ndarray,
    folder: np.ndarray,
    features: np.ndarray,
    sizes_only: bool,
) -> None:
    """`uniforms` and `placements` have a row for each job and view. The latter is filled with the
    window and then the target. With `sizes_only`, a job that can be done keeps its kind.
    """
    for slot in range(len(table)):
        job = table[slot]
        kind, header = job.kind, Header(0, 0, 0, 0, 0, 0, 0, 0, 0)
        if kind in (NOTHING, DONE):
            continue
        if kind not in (PIXELS, SIZE):
            job.height = job.width = 0
        if kind in (FILE, RECORD):
            data = reading.read(job, folder)
        else:
            data = bytes_at(job.address, job.length)
        if kind == RECORD:
            data = reading.image_in(data, job, features)
        if not job.height:
            header = _measured(job, data, settings[0])
        job.kind = NOTHING
        if not 0 < job.height * job.width <= settings[0].max_pixels:
            continue
        if sizes_only:
            job.kind = kind
            continue
        if not placed(job, views, uniforms[slot], placements[slot]):
            continue
        if kind != SIZE:
            if header.height:
                top, bottom, left, right, shrink = _needed(placements[slot], settings[0].draft)
                pixels, y, x = jpeg.decode(data, header, top, bottom, left, right, shrink)
            else:
                pixels, y, x, shrink = data.reshape((job.height, 3 * job.width)), 0, 0, 1
            if not len(pixels):
                continue
            for v in range(len(views)):
                box, by = placements[slot, v], 1 / shrink
                window = (box[0] - y) * by, (box[1] - x) * by, box[2] * by, box[3] * by
                paste(pixels, window, (box[4], box[5], box[6], box[7]), views[v], slot)
        job.kind = DONE
