"""A geometry of vectors for each view."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._beams import Geometry, native_geometry
from ._errors import ArgumentError

ASTRA_COLUMNS = {"cone_vec": 12, "parallel3d_vec": 12, "fanflat_vec": 6, "parallel_vec": 6}


def vector_list(name: str, value: Any) -> np.ndarray[Any, Any]:
    """A vector for each view from any library, as a read-only array of its own."""
    try:
        vectors = np.array(value.tolist() if hasattr(value, "tolist") else value, float)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"{name} must be numbers, as (views, 3): {error}") from None
    if vectors.ndim != 2 or vectors.shape[1] != 3:
        raise ArgumentError(f"{name} has shape {vectors.shape}; it must be (views, 3), with x, y and z for each view")
    vectors.flags.writeable = False
    return vectors


def astra_window(volume: Mapping[str, Any]) -> tuple[np.ndarray[Any, Any], float]:
    """The middle of an ASTRA volume geometry, and the side of its voxels."""
    middle, sides = np.zeros(3), []
    for axis, (letter, key) in enumerate(zip("XYZ", ("GridColCount", "GridRowCount", "GridSliceCount"), strict=True)):
        if key in volume:
            window = volume.get("option", {})
            low = window.get(f"WindowMin{letter}", -volume[key] / 2)
            high = window.get(f"WindowMax{letter}", volume[key] / 2)
            middle[axis] = (low + high) / 2
            sides.append((high - low) / volume[key])
    if not sides or not np.allclose(sides, sides[0], rtol=1e-6, atol=0):
        raise ArgumentError(f"volume has voxels with sides {sides}; it must be a volume geometry of cubes")
    return middle, sides[0]


@dataclass(frozen=True, eq=False, kw_only=True)
class VectorBeam(Geometry):
    """Any trajectory. Each vector is (views, 3): x to the right, y up and z along the slices, from the grid's middle.

    Attributes:
        rows: The detector's height.
        bins: Its width.
        detector: Its centre.
        u: The step to the next bin.
        v: The step to the next row.
        source: Where the rays start, for a cone.
        ray: In place of a source, the direction of parallel rays.
    """

    rows: int
    bins: int
    detector: Any
    u: Any
    v: Any
    source: Any = None
    ray: Any = None
    _beam = "vector"
    _crosses_slices = True

    def __post_init__(self) -> None:
        for name in ("detector", "u", "v", "source", "ray"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, vector_list(name, getattr(self, name)))
        native_geometry(self)

    @classmethod
    def from_astra(cls, projections: Mapping[str, Any], volume: Mapping[str, Any] | None = None) -> "VectorBeam":
        """The beam of one of ASTRA's vector geometries. Volumes are then ASTRA's arrays as they are.

        Its 3D sinograms are (rows, views, bins), and need `swapaxes(0, 1)`.

        Args:
            projections: What `astra.create_proj_geom` or `astra.geom_2vec` gives.
            volume: What `astra.create_vol_geom` gives. The beam is then centred on it and measured in its voxels, so
                that pixel_size is 1, and values are for each voxel's length.
        """
        kind = projections.get("type") if isinstance(projections, Mapping) else type(projections).__name__
        if kind not in ASTRA_COLUMNS:
            kinds = ", ".join(ASTRA_COLUMNS)
            raise ArgumentError(f"projections is {kind}; it must be one of {kinds}, as astra.geom_2vec gives")
        table = np.asarray(projections["Vectors"], float)
        if table.ndim != 2 or table.shape[1] != ASTRA_COLUMNS[kind]:
            raise ArgumentError(f"Vectors has shape {table.shape}; {kind} has {ASTRA_COLUMNS[kind]} for each view")
        if table.shape[1] == 12:
            rows, bins = projections["DetectorRowCount"], projections["DetectorColCount"]
            beam, detector, u, v = np.split(table, 4, axis=1)
            # In ASTRA's volumes, unlike its images, y grows with the row.
            mirror = np.array([1, -1, 1])
        else:
            rows, bins = 1, projections["DetectorCount"]
            beam, detector, u = (np.pad(pair, ((0, 0), (0, 1))) for pair in np.split(table, 3, axis=1))
            v, mirror = np.outer(np.linalg.norm(u, axis=1), [0, 0, 1]), np.ones(3, int)
        middle, side = (np.zeros(3), 1.0) if volume is None else astra_window(volume)
        rays = {"ray": beam} if kind.startswith("parallel") else {"source": beam - middle}
        vectors = rays | {"detector": detector - middle, "u": u, "v": v}
        return cls(rows=rows, bins=bins, **{name: value * mirror / side for name, value in vectors.items()})
