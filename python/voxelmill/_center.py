"""Finding the axis of rotation."""

from dataclasses import dataclass
from typing import Any

from . import _native
from ._beams import Geometry, ParallelBeam, native_geometry
from ._call import make_call, to_native


@dataclass(frozen=True)
class Center:
    """Where the axis is.

    Attributes:
        center: The bin onto which the axis projects.
        confidence: From 0 to 1. Below 0.5, the centre is doubtful, and a warning says so.
    """

    center: float
    confidence: float


def find_center(sinogram: Any, angles_deg: Any, *, device: str = "auto", threads: int | None = None) -> Center:
    """Find the axis to a fraction of a bin, as the mirror between opposite views.

    Args:
        sinogram: Attenuation, as (views, bins) or (views, rows, bins), over at least half a turn.
        angles_deg: The angles of a parallel beam, or any geometry.
    """
    native, borrowed = to_native(sinogram, "sinogram")
    bins = (1, *borrowed.array.shape)[-1]
    geometry = angles_deg if isinstance(angles_deg, Geometry) else ParallelBeam(angles_deg, bins)
    call = make_call(device, None, threads, borrowed.stream)
    return Center(*_native.find_center(native, native_geometry(geometry), call))
