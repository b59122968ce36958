"""An array that knows what it means."""

import json
import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any

import numpy as np

from . import _native
from ._errors import ArgumentError


@dataclass(eq=False)
class Image:
    """A NumPy, CuPy or PyTorch array with all that is known about it. Operations keep it true, and files hold it.

    Attributes:
        data: The elements.
        axes: One letter an axis: T time, Z depth, C channel, Y row, X column, S colour sample, M a mosaic's tile, and
            I for a frame axis of unknown meaning. Left out, it is "YX", "IYX", "IIYX" and so on.
        voxel_size_um: Micrometres between samples, by axis letter. An axis of unknown spacing is absent.
        time_step_s: Seconds between the frames along T.
        channel_names: One for each channel, or none.
        origin_um: Where the centre of the first sample lies, along Z, Y and X.
        time_origin_s: The time of the first frame.
        channel_colors: One for each channel, such as "#00ff00", or none.
        channel_luts: For each channel, 256 reds, then greens, then blues; or nothing, for a ramp up to its colour.
        tile_positions_um: For each tile along M, what the stage adds to the origin.
        sheet_angle_deg: Of a light sheet's scan that is not yet deskewed.
        invalid_value: Pixels of this value, which may be NaN, hold no measurement.
        scan: For a tomographic scan: "angles", "angle_unit", "flats", "darks", "energy_kev", "distance_mm" and
            whatever else its file says.
        frame_numbers: For a numbered folder that lacks some files, the number of each frame along the first axis.
        value_unit: What the values measure, such as "1/cm".
        value_range: For integers that stand for other values, those of 0 and of the type's largest.
        report: What the operation that made the image found, such as "center".
    """

    data: Any
    axes: str = ""
    voxel_size_um: dict[str, float] = field(default_factory=dict)
    time_step_s: float | None = None
    channel_names: Sequence[str] = ()
    origin_um: dict[str, float] = field(default_factory=dict)
    _: KW_ONLY
    time_origin_s: float = 0
    channel_colors: Sequence[str] = ()
    channel_luts: Sequence[Sequence[int]] = field(default=(), repr=False)
    tile_positions_um: Sequence[dict[str, float]] = ()
    sheet_angle_deg: float | None = None
    invalid_value: float | None = None
    scan: dict[str, Any] | None = field(default=None, repr=False)
    frame_numbers: Sequence[int] = field(default=(), repr=False)
    value_unit: str = ""
    value_range: Sequence[float] = ()
    report: dict[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not self.axes:
            ndim = np.ndim(self.data)
            self.axes = ("I" * ndim + "YX")[2:]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape)

    @property
    def dtype(self) -> Any:
        return self.data.dtype

    def _repr_html_(self) -> str | None:
        from ._notebook import image_html

        return image_html(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.data, dtype) if copy else np.asarray(self.data, dtype)


_IN_JSON = [each.name for each in fields(Image) if each.name not in ("data", "axes", "voxel_size_um", "report")]
REFERENCES = ("flats", "darks")


def _encodable(value: Any) -> Any:
    """JSON has no NaN or infinity, so those are texts."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _encodable(item) for key, item in value.items() if key not in REFERENCES}
    if isinstance(value, (list, tuple)):
        return [_encodable(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def metadata_json(image: Image) -> str:
    """All but the axes, the voxel size, and a scan's flats and darks."""
    try:
        return json.dumps({name: _encodable(getattr(image, name)) for name in _IN_JSON})
    except TypeError as error:
        raise ArgumentError(f"the image's metadata must be numbers, texts and lists of them: {error}") from None


def image_from(data: Any, metadata: _native.Metadata, *, with_references: bool = True) -> Image:
    """`data` with the library's metadata. A scan's flats and darks are read now, unless they are left out."""
    about = json.loads(metadata.json or "{}")
    if "invalid_value" in about:
        about["invalid_value"] = float(about["invalid_value"])
    if "scan" in about and with_references:
        about["scan"] |= {name: np.asarray(stack.data) for name, stack in metadata.references.items()}
    return Image(data, metadata.axes, metadata.voxel_size_um, **about)
