"""An array that knows what its axes mean."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(eq=False)
class Image:
    """A NumPy, CuPy or PyTorch array with its axes and voxel size.

    Attributes:
        data: The elements.
        axes: One letter an axis: T time, Z depth, C channel, Y row, X column, S colour sample, and I for a frame
            axis of unknown meaning. Left out, it is "YX", "IYX", "IIYX" and so on.
        voxel_size_um: Micrometres between samples, by axis letter. An axis of unknown spacing is absent.
    """

    data: Any
    axes: str = ""
    voxel_size_um: dict[str, float] = field(default_factory=dict)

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

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.data, dtype) if copy else np.asarray(self.data, dtype)
