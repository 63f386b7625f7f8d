"""The keywords of torchvision and Albumentations, and the cure for each that we do not have."""

from collections.abc import Collection

_OURS = {
    "scale": "area",
    "ratio": "aspect",
    "kernel_size": "size",
    "blur_limit": "size",
    "size": "height",
    "target_size": "height",
    "value": "fill",
    "padding_mode": "fill",
    "border_mode": "fill",
    "center": "centre",
    "shear": "shear_x",
    "rotate": "degrees",
    "limit": "degrees",
    "sigma_limit": "sigma",
    "quality_range": "quality",
    "num_steps": "steps",
    "distort_limit": "limit",
    "num_holes_range": "holes",
    "hole_height_range": "height",
    "hole_width_range": "width",
    "angle_range": "angle",
    "direction_range": "direction",
    "ignore_values": "ignore",
}
_NEEDLESS = {
    "antialias": "Leave it out: every resize is antialiased.",
    "inplace": "Leave it out: JAX changes no array in place.",
    "clip": "Leave it out: pixels are always clipped.",
}
_FILLS = " torchvision's 'symmetric' is our 'reflect', and its 'reflect' our 'reflect_101'."
KEYWORDS = frozenset((*_OURS, *_NEEDLESS))


def cure_for(keyword: str, parameters: Collection[str]) -> str | None:
    """What to write in place of another library's `keyword`, for a transform with `parameters`."""
    if keyword in parameters:
        return None
    if (ours := _OURS.get(keyword)) in parameters:
        more = _FILLS if keyword == "padding_mode" else ""
        return f"Here that is {ours}=." + (" It takes a pair too." if keyword == "size" else more)
    return _NEEDLESS.get(keyword)
