"""What a layer shows, and how that was made."""

import json
import math
from dataclasses import dataclass, replace
from typing import Any

from .._errors import ArgumentError
from .._image import Image
from .._lazy import LazyImage
from .._pipeline import open as open_file

Step = tuple[str, dict[str, Any]]
KEY = "voxelmill"
"""Where a layer's metadata holds its Source."""


@dataclass(frozen=True)
class Source:
    """An image with all its channels, of which a layer may show one.

    Attributes:
        steps: The operations that made it from what was opened.
        given_axes: What the user said of the axes of what was opened, or "".
        dataset: Which of its file's arrays was opened, or "".
        path: The file that `image` reads, or "".
    """

    image: Image | LazyImage
    steps: tuple[Step, ...] = ()
    given_axes: str = ""
    dataset: str = ""
    path: str = ""

    @property
    def own_dataset(self) -> str | None:
        """Within `path`, which after a step is that step's output."""
        return None if self.steps else self.dataset or None

    def __deepcopy__(self, _: Any) -> "Source":
        return self

    def with_axes(self, axes: str) -> "Source":
        if axes == self.image.axes:
            return self
        if self.steps:
            raise ArgumentError("axes can be named only before the first step, since a recipe names them in its input")
        image = (
            open_file(self.path, self.own_dataset, axes=axes)
            if isinstance(self.image, LazyImage)
            else replace(self.image, axes=axes)
        )
        return replace(self, image=image, given_axes=axes)

    def recipe(self) -> str:
        """The steps as a recipe."""
        lines = ["version = 1"]
        reading = {"dataset": self.dataset, "axes": self.given_axes}
        if any(reading.values()):
            lines += ["", "[input]", *(f"{key} = {_toml(value)}" for key, value in reading.items() if value)]
        for name, options in self.steps:
            lines += ["", "[[step]]", *(f"{key} = {_toml(value)}" for key, value in {"op": name, **options}.items())]
        return "\n".join(lines) + "\n"


def _toml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return (
        str(value) if isinstance(value, float) and not math.isfinite(value) else json.dumps(value, ensure_ascii=False)
    )


def source_of(layer: Any) -> Source:
    """A layer from elsewhere is taken as frames, a volume or a movie of volumes, with its scale in micrometres."""
    if isinstance(known := layer.metadata.get(KEY), Source):
        return known
    axes = ("I" * layer.ndim + "TZYX")[-layer.ndim :]
    scale, origin = (
        {axis: float(value) for axis, value in zip(axes, values, strict=True) if axis in "ZYX"}
        for values in (layer.scale, layer.translate)
    )
    if set(scale.values()) == {1} and not any(origin.values()):
        scale, origin = {}, {}
    axes += "S" if getattr(layer, "rgb", False) else ""
    image = Image(layer.data[0] if layer.multiscale else layer.data, axes, scale, origin_um=origin)
    return Source(image, given_axes=axes)
