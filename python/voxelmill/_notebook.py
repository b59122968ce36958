"""How images show themselves in a notebook."""

import math
from typing import Any

import numpy as np

from . import _native
from ._arrays import borrow
from ._catalog import apply
from ._report import Report


def image_html(image: Any) -> str | None:
    """For an Image or a LazyImage: its middle frame, what it is, and what made it. None if it is empty."""
    if math.prod(image.shape) == 0:
        return None
    picture, shown = apply("preview", image, {"size": 512}, wants_report=True)
    pixels = np.empty(picture.shape, np.uint8)
    apply("convert", picture, {}, out=pixels)
    facts = [f"{'×'.join(map(str, image.shape))} {image.axes} {image.dtype}"]
    if sizes := [f"{axis} {image.voxel_size_um[axis]:.4g}" for axis in image.axes if axis in image.voxel_size_um]:
        facts.append(f"{', '.join(sizes)} µm")
    if image.channel_names:
        facts.append(", ".join(image.channel_names))
    if shown.summary:
        facts.append(shown.summary)
    html = _native.picture_html(". ".join(facts), borrow(pixels, "pixels").array)
    report = getattr(image, "report", None)
    return html + report._repr_html_() if isinstance(report, Report) else html
