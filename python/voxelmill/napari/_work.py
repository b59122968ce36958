"""Running one step on a layer's source. Nothing here touches the interface, so it may run on any thread."""

import math
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _native
from .._call import report_from
from .._catalog import native_options
from .._errors import OutOfMemoryError
from .._foreign import ForeignArray
from .._image import Image, image_from
from .._pipeline import open as open_file
from .._report import Report
from ._layers import placement, shown_axes
from ._source import Source, Step

PREVIEW_SIDE = 2048


@dataclass(frozen=True)
class Sight:
    """What the viewer shows of a source, for each of the image's axes that is one of its dimensions.

    Attributes:
        places: The middle of what is visible, as a share of the axis's length.
        displayed: The two axes that lie across the screen.
    """

    places: dict[int, float]
    displayed: tuple[int, ...]


def stage_of(source: Source, step: Step, call: _native.Call) -> _native.Lazy:
    """An array in memory is read piece by piece too, so that there is progress to show."""
    image = source.image
    unloaded = ForeignArray(image.data, image) if isinstance(image, Image) else image
    return unloaded._open(call, (step[0], native_options(*step)))


def run(source: Source, step: Step, output: str, call: _native.Call) -> tuple[Source, Report]:
    """Into memory; or into the file `output`, which is then opened."""
    stage, steps = stage_of(source, step, call), (*source.steps, step)
    if output:
        report = stage.write(os.fsencode(output), call)
        return replace(source, image=open_file(output), steps=steps, path=os.path.abspath(output)), report_from(report)
    size = math.prod(stage.shape) * np.dtype(stage.dtype).itemsize
    if size > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2:
        raise OutOfMemoryError(f"the result would take {size / 2**30:.1f} GiB of memory; give a file to write it to")
    result, report = stage.whole(call)
    return replace(source, image=image_from(np.asarray(result.data), result), steps=steps, path=""), report_from(report)


def measure(source: Source, step: Step, call: _native.Call) -> Report:
    return report_from(stage_of(source, step, call).report(call))


def visible_part(stage: _native.Lazy, axes: str, sight: Sight, call: _native.Call) -> tuple[Image, dict[str, Any]]:
    """The plane of a result that corresponds to what is seen of its input, which has `axes`; and its placement."""
    whole = image_from(np.broadcast_to(0, stage.shape), stage.metadata, with_references=False)
    dimensions = shown_axes(whole)
    in_input = {axis: axis if whole.axes == axes else axes.find(whole.axes[axis]) for axis in dimensions}
    across = [axis for axis in dimensions if in_input[axis] in sight.displayed]
    across = across if len(across) == 2 else dimensions[-2:]
    start, size = [0] * len(whole.shape), list(whole.shape)
    for axis in dimensions:
        length = whole.shape[axis]
        size[axis] = min(length, PREVIEW_SIDE) if axis in across else 1
        middle = math.floor(sight.places.get(in_input[axis], 0.5) * length)
        start[axis] = min(max(middle - size[axis] // 2, 0), length - size[axis])
    place = placement(whole)
    for dimension, axis in enumerate(dimensions):
        place["translate"][dimension] += start[axis] * place["scale"][dimension]
    return replace(whole, data=np.asarray(stage.region(start, size, call).data), scan=None), place
