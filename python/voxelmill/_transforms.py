"""What alignment finds: transforms with their verdicts, and their files."""

import json
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._call import ImageT, Memory, from_native, make_call, plain_options, to_native
from ._errors import ArgumentError

Path = str | os.PathLike[str]


@dataclass(eq=False)
class Registration:
    """A transform, and whether it can be trusted.

    Attributes:
        matrix: 3x3, on (x, y, 1), from the reference to the frame: aligned(p) = frame(matrix @ p).
        ok: Whether it was found and can be trusted.
        reason: Why it is not ok; empty if it is.
        method: "sift" or "correlation", with "+pixels" if refined; "information"; "reference"; or, if nothing was
            found, "none" or "neighbours".
        inliers: Keypoint matches that agree with it; 0 if it was found by correlation.
        residual_px: The typical local misalignment that is left, noise included.
        uncertainty_px: The expected error at the frame's corners. NaN if nothing was found.
    """

    matrix: NDArray[np.float64]
    ok: bool = True
    reason: str = ""
    method: str = "none"
    inliers: int = 0
    residual_px: float = math.nan
    uncertainty_px: float = math.nan


class Alignment(list[Registration]):
    """A list with each frame's Registration, which also knows the canvas: aligned(p) = frame(matrix @ (p + origin)).

    Attributes:
        axis: The letter of the axis along which the frames run.
        frame_shape: Rows and columns of the frames that were measured.
        canvas_shape: Rows and columns of the aligned frames.
        origin: The (x, y) at which the canvas starts, in the reference.
    """

    def __init__(
        self,
        frames: Iterable[Registration],
        frame_shape: Iterable[int],
        canvas_shape: Iterable[int] | None = None,
        origin: Iterable[float] = (0, 0),
        axis: str = "I",
    ) -> None:
        super().__init__(frames)
        self.frame_shape = tuple(map(int, frame_shape))
        self.canvas_shape = self.frame_shape if canvas_shape is None else tuple(map(int, canvas_shape))
        self.origin = tuple(map(float, origin))
        self.axis = axis

    def apply(
        self,
        stack: ImageT,
        *,
        interpolation: str = "cubic",
        fill: float = 0,
        color: bool = False,
        device: str = "auto",
        out: Any = None,
        memory: Memory = None,
        threads: int | None = None,
    ) -> ImageT:
        """Warp another stack, with as many frames of the same size, as the measured one was warped."""
        native, borrowed = to_native(stack, "stack", color=color)
        options = plain_options(interpolation=interpolation, fill=fill)
        result = _native.apply_transforms(
            native, _to_json(self), options, make_call(device, memory, threads, borrowed.stream, out)
        )
        return cast(ImageT, from_native(result, stack, borrowed, out))

    def aligned_points(self, points: ArrayLike, frame: int) -> NDArray[np.float64]:
        """Where (x, y) points of one input frame lie in the aligned stack."""
        return transform_points(points, self[frame].matrix, inverse=True) - self.origin


def alignment_from(document: dict[str, Any]) -> Alignment:
    """From the parsed JSON of a transforms file."""
    frames = []
    for entry in document["frames"]:
        fields: dict[str, Any] = {key: math.nan if value is None else value for key, value in entry.items()}
        fields["matrix"] = np.array(entry["matrix"], float)
        frames.append(Registration(**fields))
    return Alignment(frames, document["frame_shape"], document["canvas_shape"], document["origin"], document["axis"])


def _to_json(alignment: Alignment) -> str:
    frames = [vars(frame) | {"matrix": np.asarray(frame.matrix).tolist()} for frame in alignment]
    return json.dumps(
        {"format": "voxelmill-transforms", "version": 1, **vars(alignment), "frames": frames},
        default=lambda number: number.item(),
    )


def read_transforms(path: Path) -> Alignment:
    """Read a JSON or CSV file that `align` or `write_transforms` wrote."""
    return alignment_from(json.loads(_native.read_transforms(os.fsencode(path))))


def write_transforms(path: Path, alignment: Alignment, *, overwrite: bool = False) -> None:
    """Write an Alignment to a .json or .csv file."""
    if not isinstance(alignment, Alignment):
        raise ArgumentError("alignment must be an Alignment; make one with Alignment(registrations, frame_shape)")
    _native.write_transforms(os.fsencode(path), _to_json(alignment), overwrite)


def transform_points(points: ArrayLike, matrix: ArrayLike, *, inverse: bool = False) -> NDArray[np.float64]:
    """Take (x, y) points of the reference to the moving frame; or with `inverse`, the other way.

    Args:
        points: Of shape (..., 2).
        matrix: 3x3, such as a Registration's.
        inverse: Apply the matrix's inverse.
    """
    xy, transform = np.asarray(points, float), np.asarray(matrix, float)
    if xy.shape[-1:] != (2,) or transform.shape != (3, 3):
        raise ArgumentError(
            f"points and matrix have shapes {xy.shape} and {transform.shape}; they must be (..., 2) and (3, 3)"
        )
    if inverse:
        try:
            transform = np.linalg.inv(transform).astype(float)
        except np.linalg.LinAlgError:
            raise ArgumentError("matrix has no inverse") from None
    moved = xy @ transform[:, :2].T + transform[:, 2]
    return np.asarray(moved[..., :2] / moved[..., 2:])
