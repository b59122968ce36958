"""What alignment finds: transforms with their verdicts, and their files."""

import dataclasses
import json
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import borrow
from ._call import ImageT, Memory, from_native, make_call, plain_options, to_native
from ._errors import ArgumentError
from ._fields import Field, field_entries, field_from

Path = str | os.PathLike[str]
VERDICT = ("ok", "reason", "method", "inliers", "residual_px", "uncertainty_px")


@dataclass(eq=False)
class Registration:
    """A transform, and whether it can be trusted.

    Attributes:
        matrix: 3x3, on (x, y, 1), from the reference to the frame: aligned(p) = frame(matrix @ p). For volumes it is
            4x4, on (x, y, z, 1).
        ok: Whether it was found and can be trusted.
        reason: Why it is not ok; empty if it is.
        method: "sift" or "correlation", with "+pixels" if refined; "information"; "reference"; or, if nothing was
            found, "none" or "neighbours". With a field, "+elastic" follows.
        inliers: Keypoint matches that agree with it; 0 if it was found by correlation.
        residual_px: The typical local misalignment that is left, noise included.
        uncertainty_px: The expected error at the frame's corners, or of a field wherever it was measured. NaN if
            nothing was found.
        shift_z: For a frame that has planes and a 3x3 matrix: how far it has drifted along Z.
        field: For the elastic model: aligned(p) = frame(matrix @ (p + field(p))).
    """

    matrix: NDArray[np.float64]
    ok: bool = True
    reason: str = ""
    method: str = "none"
    inliers: int = 0
    residual_px: float = math.nan
    uncertainty_px: float = math.nan
    shift_z: float = 0.0
    field: Field | None = dataclasses.field(default=None, repr=False)
    _layout: dict[str, Any] | None = dataclasses.field(default=None, repr=False)

    def _alone(self) -> "Alignment":
        if self._layout is None:
            raise ArgumentError("this Registration knows no shape; take it from Alignment([registration], frame_shape)")
        return Alignment([self], **self._layout)

    def _places(self) -> tuple[list[NDArray[Any]], tuple[int, ...]]:
        """The reference's coordinates of the canvas along z, y and x, and the canvas's shape."""
        own = self._alone()
        shape = (own.canvas_planes, *own.canvas_shape) if own.planes else own.canvas_shape
        starts = (own.origin_z, own.origin[1], own.origin[0])
        return [
            np.arange(length, dtype=np.float64) + start for start, length in zip(starts, (1, *shape)[-3:], strict=True)
        ], shape

    def displacement(self) -> NDArray[np.float32]:
        """The d in aligned(p) = frame(p + d(p)), for any model: (ndim, *shape), in the array's order of axes."""
        places, shape = self._places()
        z, y, x = np.meshgrid(*places, indexing="ij", sparse=True)
        bent = [x, y, z]
        if self.field is not None:
            for axis, layer in enumerate(self.field.nodes[:-1]):
                bent[axis] = bent[axis] + self.field.on_grid(layer, places)
        matrix = _in_space(self.matrix, self.shift_z)

        def row(index: int) -> Any:
            return matrix[index, 3] + sum(m * along for m, along in zip(matrix[index], bent, strict=False) if m)

        result = np.empty((len(shape), *map(len, places)), np.float32)
        for axis, along in enumerate((x, y, z)[: len(shape)]):
            result[-1 - axis] = (row(axis) / row(3) if axis < 2 else row(axis)) - (along - along.flat[0])
        return result.reshape(len(shape), *shape)

    def uncertainty_map(self) -> NDArray[np.float32]:
        """The expected error at each aligned pixel, in pixels. It is infinite where nothing was measured."""
        places, shape = self._places()
        if self.field is None:
            return np.full(shape, math.inf if math.isnan(self.uncertainty_px) else self.uncertainty_px, np.float32)
        is_known = np.isfinite(self.field.nodes[-1])
        known = self.field.on_grid(is_known, places)
        errors = self.field.on_grid(np.where(is_known, self.field.nodes[-1], 0), places)
        return np.where(known > 0.5, errors / np.maximum(known, 0.5), math.inf).astype(np.float32).reshape(shape)

    def trusted(self, *, within_px: float = 1) -> NDArray[np.bool_]:
        """Where the error is, 19 times in 20, at most `within_px`. Nowhere, if the frame is not ok."""
        return np.asarray((2 * self.uncertainty_map() <= within_px) & self.ok)

    def apply(self, image: ImageT, **keywords: Any) -> ImageT:
        """Warp the frame, or others of its size, onto the reference. The keywords are those of `Alignment.apply`."""
        return self._alone().apply(image, **keywords)

    def inverse(self) -> "Registration":
        """The transform that takes the aligned frame back to where it was."""
        return self._alone().inverse()[0]

    def write_itk(self, path: Path, *, voxel_size: Sequence[float] | None = None, overwrite: bool = False) -> None:
        """Write a .mha image of displacements, for ITK's DisplacementFieldTransform.

        Args:
            path: The file.
            voxel_size: The spacing that both images have in ITK, in the array's order of axes; 1 if not given.
            overwrite: Replace an existing file.
        """
        dimensions = len(self._places()[1])
        if voxel_size is not None and len(voxel_size) != dimensions:
            raise ArgumentError(f"voxel_size is {voxel_size}; it must have {dimensions} lengths")
        spacing = [1.0, 1.0, 1.0] if voxel_size is None else [*map(float, voxel_size[::-1]), 1.0]
        _native.write_itk(os.fsencode(path), _to_json(self._alone()), spacing, overwrite)


def _in_space(matrix: ArrayLike, shift_z: float) -> NDArray[np.float64]:
    """A 3x3 or 4x4 matrix as a 4x4 one."""
    given, whole = np.asarray(matrix, float), np.eye(4)
    if given.shape == (4, 4):
        return given
    whole[np.ix_([0, 1, 3], [0, 1, 3])] = given
    whole[2, 3] = shift_z
    return whole


class Alignment(list[Registration]):
    """A list with each frame's Registration, which also knows the canvas: aligned(p) = frame(matrix @ (p + origin)).

    Attributes:
        axis: The letter of the axis along which the frames run.
        frame_shape: Rows and columns of the frames that were measured.
        canvas_shape: Rows and columns of the aligned frames.
        origin: The (x, y) at which the canvas starts, in the reference.
        planes, canvas_planes, origin_z: The same along Z, if motion was sought there. Otherwise all are 0.
    """

    planes = 0
    canvas_planes = 0
    origin_z = 0.0

    def __init__(
        self,
        frames: Iterable[Registration],
        frame_shape: Iterable[int],
        canvas_shape: Iterable[int] | None = None,
        origin: Iterable[float] = (0, 0),
        axis: str = "I",
        *,
        planes: int = 0,
        canvas_planes: int | None = None,
        origin_z: float = 0,
    ) -> None:
        super().__init__(frames)
        self.frame_shape = tuple(map(int, frame_shape))
        self.canvas_shape = self.frame_shape if canvas_shape is None else tuple(map(int, canvas_shape))
        self.origin = tuple(map(float, origin))
        self.axis = axis
        if planes:
            self.planes, self.canvas_planes, self.origin_z = int(planes), int(canvas_planes or planes), float(origin_z)
        layout = dict(vars(self))
        for frame in self:
            frame._layout = frame._layout or layout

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
        """Warp another stack, with as many frames of the same size, as the measured one was warped.

        For labels, take `interpolation="nearest"`, which keeps every value of every type.
        """
        native, borrowed = to_native(stack, "stack", color=color)
        options = plain_options(interpolation=interpolation, fill=fill)
        result = _native.apply_transforms(
            native, _to_json(self), options, make_call(device, memory, threads, borrowed.stream, out)
        )
        return cast(ImageT, from_native(result, stack, borrowed, out))

    def inverse(self) -> "Alignment":
        """The alignment that takes aligned frames back to where they were."""
        return alignment_from(json.loads(_native.invert_transforms(_to_json(self))))

    def aligned_points(self, points: ArrayLike, frame: int) -> NDArray[np.float64]:
        """Where (x, y) or (x, y, z) points of one input frame lie in the aligned stack."""
        return _moved_points(points, Alignment([self[frame]], **vars(self)), inverse=True)


def alignment_from(document: dict[str, Any], nodes: NDArray[np.float32] | None = None) -> Alignment:
    """From the parsed JSON of a transforms file; or from a report, which has the nodes of all fields apart."""
    frames = []
    for index, entry in enumerate(document["frames"]):
        verdict: dict[str, Any] = {key: math.nan if entry[key] is None else entry[key] for key in VERDICT}
        field = field_from(entry, None if nodes is None else nodes[index])
        frames.append(
            Registration(np.array(entry["matrix"], float), **verdict, shift_z=entry.get("shift_z", 0.0), field=field)
        )
    depth = {key: document[key] for key in ("planes", "canvas_planes", "origin_z") if key in document}
    return Alignment(
        frames, document["frame_shape"], document["canvas_shape"], document["origin"], document["axis"], **depth
    )


def _to_json(alignment: Alignment) -> str:
    frames = [
        {key: getattr(frame, key) for key in (*VERDICT, "shift_z")}
        | {"matrix": np.asarray(frame.matrix).tolist()}
        | field_entries(frame.field)
        for frame in alignment
    ]
    return json.dumps(
        {"format": "voxelmill-transforms", "version": 2, **vars(alignment), "frames": frames},
        default=lambda number: number.item(),
    )


def _moved_points(points: ArrayLike, alone: Alignment, *, inverse: bool) -> NDArray[np.float64]:
    given = np.asarray(points, float)
    allowed = [(3,)] if np.shape(alone[0].matrix) == (4, 4) else [(2,), (3,)]
    if given.shape[-1:] not in allowed:
        raise ArgumentError(f"points have shape {given.shape}; it must be (..., 3), or (..., 2) under a 3x3 matrix")
    moved = np.zeros((given.size // given.shape[-1], 3))
    moved[:, : given.shape[-1]] = given.reshape(-1, given.shape[-1])
    _native.move_points(borrow(moved, "points", writable=True).array, _to_json(alone), inverse)
    return moved[:, : given.shape[-1]].reshape(given.shape)


def read_transforms(path: Path) -> Alignment:
    """Read a JSON or CSV file that `align` or `write_transforms` wrote."""
    return alignment_from(json.loads(_native.read_transforms(os.fsencode(path))))


def write_transforms(path: Path, alignment: Alignment, *, overwrite: bool = False) -> None:
    """Write an Alignment to a .json or .csv file."""
    if not isinstance(alignment, Alignment):
        raise ArgumentError("alignment must be an Alignment; make one with Alignment(registrations, frame_shape)")
    _native.write_transforms(os.fsencode(path), _to_json(alignment), overwrite)


def transform_points(
    points: ArrayLike, matrix: ArrayLike | Registration, *, inverse: bool = False
) -> NDArray[np.float64]:
    """Take points of the reference to the moving frame; or with `inverse`, the other way.

    Args:
        points: Of shape (..., 2), as (x, y); or (..., 3), as (x, y, z).
        matrix: 3x3 or 4x4; or a Registration, whose field, depth and canvas then count too.
        inverse: Apply the inverse.
    """
    if isinstance(matrix, Registration):
        return _moved_points(points, matrix._alone(), inverse=inverse)
    places, transform = np.asarray(points, float), np.asarray(matrix, float)
    if (places.shape[-1:], transform.shape) not in (((2,), (3, 3)), ((3,), (4, 4))):
        raise ArgumentError(
            f"points and matrix have shapes {places.shape} and {transform.shape}; they must be (..., 2) and (3, 3), "
            "or (..., 3) and (4, 4)"
        )
    if inverse:
        try:
            transform = np.linalg.inv(transform).astype(float)
        except np.linalg.LinAlgError:
            raise ArgumentError("matrix has no inverse") from None
    moved = places @ transform[:, :-1].T + transform[:, -1]
    return np.asarray(moved[..., :-1] / moved[..., -1:])
