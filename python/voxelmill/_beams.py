"""Where the rays of a scan go."""

from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar

import numpy as np

from . import _native
from ._call import plain_option
from ._errors import ArgumentError, warn


def angle_list(angles_deg: Any) -> np.ndarray[Any, Any]:
    """A list of angles from any library, as a read-only array of its own."""
    try:
        angles = np.array(angles_deg.tolist() if hasattr(angles_deg, "tolist") else angles_deg, float)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"angles_deg must be a list of numbers: {error}") from None
    if angles.ndim != 1:
        raise ArgumentError(f"angles_deg has shape {angles.shape}; it must be a list, with one angle for each view")
    angles.flags.writeable = False
    return angles


@dataclass(frozen=True, eq=False)
class Geometry:
    """The base of the beams. Lengths are in any one unit, which is also that of pixel_size."""

    _beam: ClassVar[str]
    _crosses_slices: ClassVar[bool] = False

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True, eq=False)
class CircularBeam(Geometry):
    """A beam that turns about the z axis."""

    angles_deg: Any

    def __post_init__(self) -> None:
        object.__setattr__(self, "angles_deg", angle_list(self.angles_deg))
        if native_geometry(self).looks_like_radians:
            low, high = self.angles_deg.min(), self.angles_deg.max()
            warn(f"angles_deg runs only from {low:.4g} to {high:.4g}, which looks like radians; give degrees")


def native_geometry(geometry: Geometry) -> _native.Geometry:
    """The library's own form of a geometry, which is made once."""
    if not isinstance(geometry, Geometry) or not hasattr(geometry, "_beam"):
        raise ArgumentError(
            f"geometry is {type(geometry).__name__}; it must be a ParallelBeam, FanBeam, ConeBeam or VectorBeam"
        )
    kept = vars(geometry)
    if "_native" not in kept:
        values = {field.name: plain_option(getattr(geometry, field.name)) for field in fields(geometry)}
        kept["_native"] = _native.Geometry(values | {"beam": geometry._beam})
    native: _native.Geometry = kept["_native"]
    return native


@dataclass(frozen=True, eq=False)
class ParallelBeam(CircularBeam):
    """Parallel rays: x cos θ + y sin θ = (bin − center) · bin_size, with x to the right and y up from the axis.

    Attributes:
        angles_deg: The angle of each view, in any order and winding.
        bins: The detector's width.
        bin_size: The distance between bins.
        center: The bin onto which the axis projects; (bins − 1) / 2 if not given.
    """

    bins: int
    bin_size: float = 1
    center: float | None = None
    _beam = "parallel"


@dataclass(frozen=True, eq=False)
class FanBeam(CircularBeam):
    """A fan onto a flat detector, with the attributes of ParallelBeam.

    Attributes:
        source_axis: The source is at source_axis · (sin θ, −cos θ).
        axis_detector: The detector runs along (cos θ, sin θ), this far beyond the axis.
        tilt_deg: Turns the detector within the fan's plane, about its center. The far end of a row moves away.
    """

    bins: int
    source_axis: float
    axis_detector: float
    bin_size: float = 1
    center: float | None = None
    tilt_deg: float = 0
    _beam = "fan"


@dataclass(frozen=True, eq=False)
class ConeBeam(CircularBeam):
    """A cone onto a flat detector of square cells, on a circle, with the attributes of FanBeam but for the tilt.

    Attributes:
        rows: The detector's height. Row 0 is on the side of slice 0.
        center_row: The row that the source faces, in the volume's middle plane; (rows − 1) / 2 if not given.
    """

    rows: int
    bins: int
    source_axis: float
    axis_detector: float
    bin_size: float = 1
    center: float | None = None
    _: KW_ONLY
    center_row: float | None = None
    _beam = "cone"
    _crosses_slices = True
