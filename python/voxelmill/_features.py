"""SIFT keypoints and their matches."""

import os
import sys
from typing import Any

import numpy as np

from . import _native
from ._arrays import Borrowed, borrow
from ._call import make_call, plain_options
from ._errors import ArgumentError
from ._interop import DeviceArray

KEYPOINT = np.dtype([("x", "f4"), ("y", "f4"), ("scale", "f4"), ("angle", "f4"), ("desc", "u1", 128)])
"""A keypoint: column and row, sigma in pixels, direction in degrees from x towards y, and descriptor."""


class Keypoints:
    """Keypoints that stay in a CuPy array, a PyTorch tensor or a DeviceArray.

    `keypoints["x"]` is a field, as an array of that library. Any other index selects keypoints.

    Attributes:
        records: The KEYPOINT records as bytes, of shape (n, 144).
    """

    fields = ("x", "y", "scale", "angle", "desc")
    dtype = KEYPOINT

    def __init__(self, records: Any) -> None:
        self.records = records

    def __len__(self) -> int:
        return int(self.records.shape[0])

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(self.records, DeviceArray):
            # A DeviceArray has no indexing of its own, so the choice is made on the host.
            chosen = Keypoints(self.records.numpy())[index.numpy() if isinstance(index, DeviceArray) else index]
            if isinstance(chosen, Keypoints):
                return Keypoints(DeviceArray(chosen.records, self.records.device))
            return DeviceArray(chosen, self.records.device)
        if not isinstance(index, str):
            return Keypoints(self.records[index].reshape(-1, KEYPOINT.itemsize))
        if index == "desc":
            return self.records[:, 16:]
        if index not in self.fields:
            raise ArgumentError(f"keypoints have no field {index!r}; they have {', '.join(self.fields)}")
        is_tensor = hasattr(self.records, "data_ptr")
        numbers = self.records.view(sys.modules["torch"].float32 if is_tensor else np.float32)
        return numbers[:, self.fields.index(index)]

    def numpy(self) -> Any:
        """The keypoints on the host, as a structured array."""
        host = on_host(self.records)
        return np.ascontiguousarray(host).view(KEYPOINT)[:, 0]

    def __repr__(self) -> str:
        return f"<{len(self)} keypoints on {self.records.device}>"


def _records(keypoints: Any, name: str) -> Borrowed:
    if isinstance(keypoints, Keypoints):
        return borrow(keypoints.records, name)
    if not (isinstance(keypoints, np.ndarray) and keypoints.dtype == KEYPOINT and keypoints.ndim == 1):
        raise ArgumentError(f"{name} must be keypoints, as sift returns them")
    return borrow(np.ascontiguousarray(keypoints).view(np.uint8, np.ndarray).reshape(-1, KEYPOINT.itemsize), name)


def match(
    first: Any,
    second: Any,
    *,
    ratio: float = 0.75,
    cross_check: bool = False,
    metric: str = "l2",
    device: str = "auto",
    threads: int | None = None,
) -> Any:
    """Match keypoints by their descriptors, exhaustively and exactly.

    Args:
        first: Keypoints from `sift`.
        second: Keypoints from `sift`.
        ratio: Keep a match only if it is nearer than this times the next nearest.
        cross_check: Keep a match only if each keypoint is the other's nearest.
        metric: "l2" or "l1".
        device: "auto", "cpu", "cuda[:n]" or "opencl[:n]".
        threads: CPU threads; all cores if not given.

    Returns:
        Indices into `first` and `second`, of shape (n, 2), in the same library and place as `first`.
    """
    one, other = _records(first, "first"), _records(second, "second")
    options = plain_options(ratio=ratio, cross_check=cross_check, metric=metric)
    return one.wrap(_native.match(one.array, other.array, options, make_call(device, None, threads, one.stream)))


def on_host(value: Any) -> Any:
    """Keypoints, or an array of any library, as a NumPy array."""
    if isinstance(value, Keypoints):
        return value.numpy()
    return np.asarray(value.cpu() if hasattr(value, "cpu") else value.get() if hasattr(value, "get") else value)


def write_matches(
    path: str | os.PathLike[str], first: Any, second: Any, pairs: Any, *, overwrite: bool = False
) -> None:
    """Write a CSV row for each of the `pairs` that `match` returned: both indices, places, scales and angles.

    Keypoints themselves are a plain structured array, which numpy.save and numpy.load keep whole.
    """
    indices, fields = on_host(pairs), Keypoints.fields[:4]
    columns = {"first": indices[:, 0], "second": indices[:, 1]}
    for side, keypoints in (("first", first), ("second", second)):
        columns |= {f"{side}_{field}": on_host(keypoints)[field][columns[side]] for field in fields}
    rows = [columns, *zip(*columns.values(), strict=True)]
    _native.write_text(os.fsencode(path), "".join(",".join(map(str, row)) + "\n" for row in rows), overwrite)
