"""What stands beside an image and must move with it: masks, dense maps, boxes and points."""

import dataclasses
import functools
import operator
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxaug._util.box_formats import as_corners, in_order
from jaxaug.core.instances import move_instances, without_dropped
from jaxaug.core.written import Written
from jaxaug.errors import InputError, brief, check_choice, check_count
from jaxaug.ops.checks import check_scalar
from jaxaug.ops.holes import Holes
from jaxaug.ops.moves import Move, Size
from jaxaug.ops.op import Strategy
from jaxaug.ops.outlines import move_boxes, move_points
from jaxaug.ops.resample import move_dense, move_mask
from jaxaug.ops.rescaling import rescaled
from jaxaug.ops.vectors import turned

Fields = dict[str, jax.Array]
"""The part of a sample or a batch that a transform changes."""

FLAGS = {"boxes": "box_valid", "keypoints": "keypoint_visible", "contours": "contour_visible"}
"""The targets that can leave the picture, and the key that says which have not."""
_LISTS = ("images", "masks", "dense", "flow", "disparity", "still")
_TAKEN = ("image", "video", "views", "label", "box_labels", *FLAGS, *FLAGS.values())


@dataclasses.dataclass(frozen=True, kw_only=True)
class Targets(Written):
    """How a batch's masks, boxes and keypoints are read and moved, and what else moves.

    A field that an option names may be larger or smaller than the image by a whole factor. It keeps
    that ratio, and stays aligned with the image.

    Args:
        box_format: "xyxy", "xywh" or "cxcywh", for the boxes given and those returned.
        box_units: "pixels", or "fractions" of the image's width and height. Without it, boxes must
            be in pixels, which is checked as the step runs.
        min_box_share: a box is dropped if less than this share of its area, 0 to 1, is left.
        min_box_side: a box is dropped if a side is shorter than this many pixels.
        min_box_area: a box is dropped if its area is less than this many pixels.
        mask_fill: the mask's value in empty areas, unless the transform has its own. A mask of
            booleans gets false.
        flip_pairs: the pairs of keypoints that swap in a flip, such as (left eye, right eye).
        images: the names of more images of the same dtype, which get the same params.
        same_colours: False gives `images` only the geometry, the mixes and `Normalize`.
        masks: the names of more fields like "mask".
        dense: the names of more fields like "dense", which are interpolated.
        nearest: dense fields, flows or disparities whose values are only copied, so that holes do
            not bleed. One that is named nowhere else is a dense field.
        flow: fields of (x, y) vectors in their pixels, which turn, flip and scale with the image.
        disparity: fields of distances along x, in their pixels. A mirror changes their sign.
        still: fields to leave unchanged, although they look as if they should move. A
            nested one is "outer.inner", or "outer" for all that it holds.

    Example:
        >>> sample = {"image": np.zeros((8, 8, 3), np.uint8), "boxes": np.float32([[0, 1, 2, 3]])}
        >>> targets = jaxaug.Targets(box_format="xywh")
        >>> jaxaug.HorizontalFlip(1)(jax.random.key(0), sample, targets=targets)["boxes"].tolist()
        [[6.0, 1.0, 2.0, 3.0]]
    """

    box_format: str = "xyxy"
    box_units: str | None = None
    min_box_share: float = 0.1
    min_box_side: float = 1.0
    min_box_area: float = 0.0
    mask_fill: int = 255
    flip_pairs: Sequence[Sequence[int]] = ()
    images: Sequence[str] = ()
    same_colours: bool = True
    masks: Sequence[str] = ()
    dense: Sequence[str] = ()
    nearest: Sequence[str] = ()
    flow: Sequence[str] = ()
    disparity: Sequence[str] = ()
    still: Sequence[str] = ()

    def __post_init__(self) -> None:
        self._check_names()
        check_choice("box_format", self.box_format, ("xyxy", "xywh", "cxcywh"))
        if self.box_units is not None:
            check_choice("box_units", self.box_units, ("pixels", "fractions"))
        check_scalar("min_box_share", self.min_box_share, 0, 1)
        check_scalar("min_box_side", self.min_box_side, 0)
        check_scalar("min_box_area", self.min_box_area, 0)
        check_count("mask_fill", self.mask_fill, -(2**31), 2**31 - 1)
        listed = list | tuple | np.ndarray | jax.Array
        pairs: Any = self.flip_pairs if isinstance(self.flip_pairs, listed) else [None]
        if any(not isinstance(pair, listed) or len(pair) != 2 for pair in pairs):
            raise InputError(f"flip_pairs must be pairs of indices, got {self.flip_pairs!r}.")
        indices = [index for pair in self.flip_pairs for index in pair]
        for index in indices:
            check_count("An index in flip_pairs", index)
        if len(set(indices)) < len(indices):
            raise InputError(f"flip_pairs names a keypoint twice: {self.flip_pairs!r}.")
        object.__setattr__(self, "flip_pairs", tuple(map(tuple, self.flip_pairs)))

    def _check_names(self) -> None:
        if not isinstance(self.same_colours, bool):
            raise InputError(f"same_colours must be true or false, got {brief(self.same_colours)}.")
        for option in (*_LISTS, "nearest"):
            names = [given] if isinstance(given := getattr(self, option), str) else given
            if not isinstance(names, list | tuple) or not all(isinstance(x, str) for x in names):
                raise InputError(f"{option} must be names of the batch's fields: {brief(given)}.")
            object.__setattr__(self, option, tuple(dict.fromkeys(names)))
        owners = dict.fromkeys(_TAKEN, "a field with a meaning of its own") | {"mask": "masks"}
        for option in _LISTS:
            for name in getattr(self, option):
                if name == "dense" and option in ("images", "masks", "still"):
                    owners[name] = "dense"
                if (name, option) != ("label", "still") and owners.setdefault(
                    name, option
                ) != option:
                    raise InputError(
                        f"{name!r} cannot be in {option}: it counts as {owners[name]}."
                    )
        for name in self.nearest:
            if owners.get(name, "dense") not in ("dense", "flow", "disparity"):
                raise InputError(f"{name!r} cannot be in nearest: it counts as {owners[name]}.")

    @property
    def named(self) -> tuple[str, ...]:
        """The fields that the options say move with the image."""
        return (*self.images, *self.masks, *self.dense, *self.nearest, *self.flow, *self.disparity)

    @property
    def maps(self) -> dict[str, str]:
        """Each target with a value at every pixel, and its kind: "mask", "dense" or "instances"."""
        dense = ("dense", *self.dense, *self.nearest, *self.flow, *self.disparity)
        maps = dict.fromkeys(("mask", *self.masks), "mask") | dict.fromkeys(dense, "dense")
        stated = "instances" in (*self.named, *self.still)
        return maps if stated else maps | {"instances": "instances"}

    @property
    def kinds(self) -> dict[str, str]:
        """Each target, and the usual name of its kind."""
        return self.maps | {name: name for name in FLAGS}

    def to_corners(self, boxes: jax.Array, size: Size) -> jax.Array:
        """(..., 4) boxes as float32 xyxy in pixels."""
        in_pixels = boxes.astype(jnp.float32) * self._unit(size, boxes.ndim)
        return in_order(as_corners(in_pixels, self.box_format))

    def from_corners(self, boxes: jax.Array, size: Size) -> jax.Array:
        low, high = jnp.split(boxes / self._unit(size, boxes.ndim), 2, -1)
        first = (low + high) / 2 if self.box_format == "cxcywh" else low
        return jnp.concatenate([first, high if self.box_format == "xyxy" else high - low], -1)

    def _unit(self, size: Size, rank: int) -> np.ndarray:
        unit = size[::-1] * 2 if self.box_units == "fractions" else (1,) * 4
        return np.array(unit, np.float32, ndmin=rank)

    def moved(self, fields: Fields, moves: Sequence[Move], strategy: Strategy = "single") -> Fields:
        """One sample's `fields`, with the targets among them taken through `moves`."""
        if not moves:
            return fields
        for i, move in enumerate(moves):
            if isinstance(move, Holes):
                holed = self._behind(move, self.moved(fields, moves[:i], strategy))
                return self.moved(holed, moves[i + 1 :], strategy)
        result = dict(fields)
        for name in self.maps:
            if name in fields:
                result[name] = self._moved_map(name, fields[name], moves, strategy)
        if "boxes" in fields:
            corners = self.to_corners(fields["boxes"], moves[0].source)
            result |= self._with_boxes(fields, *move_boxes(corners, moves), moves[-1].size)
        for name in fields.keys() & {"keypoints", "contours"}:
            result[name], seen = move_points(fields[name], moves)
            result[FLAGS[name]] = kept(fields[FLAGS[name]], seen)
            if (order := self._mirrored_order(name, fields[name].shape[-2])) is not None:
                mirrored = functools.reduce(operator.xor, (move.mirrors for move in moves))
                for key, axis in ((name, -2), (FLAGS[name], -1)):
                    result[key] = jnp.where(mirrored, result[key].take(order, axis), result[key])
        return self.matched(result)

    def numbers_boxes(self, fields: Fields) -> bool:
        """Whether `fields` has "instances", whose values number the rows of its boxes."""
        return self.maps.get("instances") == "instances" and "instances" in fields

    def matched(self, fields: Fields) -> Fields:
        """One sample's `fields`, with no instance left of a box that was dropped."""
        if not self.numbers_boxes(fields) or "boxes" not in fields:
            return fields
        return fields | {"instances": without_dropped(fields["instances"], fields["box_valid"])}

    def _moved_map(
        self, name: str, values: jax.Array, moves: Sequence[Move], strategy: Strategy
    ) -> jax.Array:
        moves = [rescaled(move, Fraction(len(values), moves[0].source[0])) for move in moves]
        if self.maps[name] == "instances":
            return move_instances(values, moves, strategy)
        if self.maps[name] == "mask":
            return move_mask(values, moves, functools.partial(self._fill_of, values), strategy)
        if name in self.nearest:
            values = move_mask(values, moves, 0, strategy)
        else:
            values = move_dense(values, moves, strategy)
        if name in self.flow:
            dx, dy = jnp.unstack(values.astype(jnp.float32), axis=-1)
            return jnp.stack(turned(dx, dy, moves), axis=-1).astype(values.dtype)
        if name in self.disparity:
            if not all(move.along_axes for move in moves):
                raise InputError(
                    f"The transform may tilt the rows, along which the disparity {name!r} is "
                    "measured. Leave out what turns or shears, or give it as (x, y) under flow=."
                )
            dx = values.astype(jnp.float32).reshape(moves[-1].size)
            moved = turned(dx, jnp.zeros_like(dx), moves)[0]
            return moved.reshape(values.shape).astype(values.dtype)
        return values

    def _mirrored_order(self, name: str, count: int) -> np.ndarray | None:
        """The order of the points after a mirror, if it changes. A contour keeps its winding."""
        order = np.arange(count)
        if name == "contours":
            return order[::-1] if count else None
        if not self.flip_pairs:
            return None
        order[np.ravel(self.flip_pairs)] = np.ravel(np.fliplr(self.flip_pairs))
        return order

    def _behind(self, holes: Holes, fields: Fields) -> Fields:
        result = dict(fields)
        for name in fields if holes.mask_fill is not None else ():
            if self.maps.get(name) == "mask":
                result[name] = holes.over_mask(fields[name], self._fill_of(fields[name], holes))
        if holes.hides_outlines and "boxes" in fields:
            left = holes.left_of(self.to_corners(fields["boxes"], holes.size))
            result |= self._with_boxes(fields, *left, holes.size)
        if holes.hides_outlines and "keypoints" in fields:
            flag = FLAGS["keypoints"]
            result[flag] = kept(fields[flag], holes.shows(fields["keypoints"]))
        return result

    def _fill_of(self, mask: jax.Array, move: Move) -> int:
        if move.mask_fill is None:
            return 0 if mask.dtype == bool else self.mask_fill
        check_mask_fill(move.mask_fill, mask.dtype)
        return move.mask_fill

    def _with_boxes(self, fields: Fields, boxes: jax.Array, share: jax.Array, size: Size) -> Fields:
        """`share` is how much of each box is left in these xyxy `boxes`."""
        side = (boxes[:, 2:] - boxes[:, :2]).min(axis=1)
        enough = (share >= self.min_box_share - 1e-4) & (side >= self.min_box_side - 1e-3)
        if self.min_box_area:
            enough &= (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) >= self.min_box_area - 1e-3
        stays = fields["box_valid"].astype(bool) & enough & (side > 0)
        result = {**fields, "boxes": self.from_corners(boxes, size)}
        names = [name for name in ("boxes", "box_labels", "box_valid") if name in fields]
        return {name: kept(result[name], stays) for name in names}


def check_mask_fill(fill: int, dtype: Any) -> None:
    if jnp.issubdtype(dtype, jnp.integer):
        ends = jnp.iinfo(dtype)
        check_count(f"mask_fill for a {dtype} mask", fill, ends.min, ends.max)


def kept(values: jax.Array, keep: jax.Array) -> jax.Array:
    """Zero, as padding is, where not `keep`."""
    keep = jax.lax.expand_dims(keep, range(keep.ndim, values.ndim))
    return jnp.where(keep, values, jnp.zeros_like(values))
