"""The smooth field of an elastic transform."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(eq=False)
class Field:
    """A displacement in pixels: linear between the nodes of a regular grid, and constant beyond the outer ones.

    Attributes:
        nodes: (layers, planes, rows, columns). The layers are the displacement along x, y and, for a volume, z, and
            then its uncertainty, which is infinite where nothing was measured. A frame's field has one plane.
        first: The (x, y, z) of the first node, in the reference.
        spacing: The distance between nodes along x, y and z.
    """

    nodes: NDArray[np.float32]
    first: tuple[float, ...]
    spacing: tuple[float, ...]

    def on_grid(self, layer: NDArray[Any], places: list[NDArray[np.float64]]) -> NDArray[np.float64]:
        """Values at the nodes, interpolated to the grid that has these coordinates along z, y and x."""
        values = np.asarray(layer, float)
        for axis, along in enumerate(places):
            last = values.shape[axis] - 1
            among = np.clip((along - self.first[2 - axis]) / self.spacing[2 - axis], 0, last)
            below = among.astype(int)
            share = (among - below).reshape([-1] + [1] * (2 - axis))
            values = (1 - share) * values.take(below, axis) + share * values.take(np.minimum(below + 1, last), axis)
        return values


def field_from(entry: dict[str, Any], nodes: NDArray[np.float32] | None) -> Field | None:
    """From a frame of a transforms file; or of a report, which has the nodes apart."""
    if not entry.get("field_shape"):
        return None
    if nodes is None:
        nodes = np.frombuffer(bytearray(base64.b64decode(entry["field"])), "<f4").reshape(entry["field_shape"])
    return Field(nodes, tuple(entry["field_first"]), tuple(entry["field_spacing"]))


def field_entries(field: Field | None) -> dict[str, Any]:
    """What a frame of a transforms file holds of it."""
    if field is None:
        return {}
    nodes = np.ascontiguousarray(field.nodes, "<f4")
    return {
        "field_shape": nodes.shape,
        "field_first": list(field.first),
        "field_spacing": list(field.spacing),
        "field": base64.b64encode(nodes.tobytes()).decode(),
    }
