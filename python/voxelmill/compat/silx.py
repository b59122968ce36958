"""The classes of silx.image.sift. Write `from voxelmill.compat import silx as sift`, and a script runs on.

Arguments that choose an OpenCL context or size its buffers are accepted and not needed. `devicetype="cpu"` runs on the
CPU, and anything else on the device that "auto" picks.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _features, _operations
from .._errors import ArgumentError
from .._operations import warp
from ._orsa import meaningful_matches

Array = NDArray[Any]
_LEAST_FOR_AFFINE = 18


class _Parameters(dict[str, Any]):
    """Settings that read and write as keys or as attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


# The first six take effect; the others state what is fixed here.
par = _Parameters(
    DoubleImSize=0,
    InitSigma=1.6,
    Scales=3,
    PeakThresh=255 * 0.04 / 3,
    EdgeThresh=0.06,
    MatchRatio=0.73,
    BorderDist=5,
    OriBins=36,
    OriSigma=1.5,
    OriHistThresh=0.8,
    MaxIndexVal=0.2,
    MagFactor=3,
)


def _device(devicetype: Any, older: dict[str, Any]) -> str:
    if unknown := set(older) - {"context", "max_workgroup_size", "device"}:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return "cpu" if str(devicetype).lower() == "cpu" else "auto"


def _inside(keypoints: Any, mask: Array) -> NDArray[np.bool_]:
    rows, columns = (np.rint(keypoints[axis]).astype(int) for axis in "yx")
    within = (rows >= 0) & (rows < mask.shape[0]) & (columns >= 0) & (columns < mask.shape[1])
    return np.asarray(within & (mask[rows * within, columns * within] != 0))


def _places(keypoints: Any) -> NDArray[np.float64]:
    return np.stack([keypoints["y"], keypoints["x"]], -1).astype(float)


class SiftPlan:
    """Finds keypoints: a recarray of x, y, scale, angle (in radians) and desc. Frames may have any size."""

    dtype_kp = _features.KEYPOINT

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = None,
        template: Any = None,
        PIX_PER_KP: Any = None,
        init_sigma: float | None = None,
        ctx: Any = None,
        devicetype: str = "all",
        platformid: Any = None,
        deviceid: Any = None,
        block_size: Any = None,
        memory: Any = None,
        profile: bool = False,
        **older: Any,
    ) -> None:
        self.shape = tuple(np.shape(template) if template is not None else shape or ())[:2]
        self.dtype = np.asarray(template).dtype if template is not None else np.dtype(dtype)
        self.init_sigma = par.InitSigma if init_sigma is None else init_sigma
        self.device = _device(devicetype, older)

    def keypoints(self, image: Any, mask: Any = None) -> Any:
        image = np.asarray(image)
        # silx bounds determinant / trace², which is r / (r + 1)² for a ratio r of curvatures.
        half = 1 / (2 * par.EdgeThresh) - 1
        found = _operations.sift(
            image.astype(np.float32),
            upsample=bool(par.DoubleImSize),
            mask=mask,
            scales=par.Scales,
            sigma=self.init_sigma,
            contrast=par.PeakThresh * par.Scales / 255,
            edge_ratio=half + np.sqrt(half * half - 1),
            color=image.ndim == 3,
            device=self.device,
        )
        found["angle"] = np.radians((found["angle"] + 180) % 360 - 180)
        return found.view(np.recarray)

    __call__ = keypoints


class MatchPlan:
    """Matches keypoints by L1 distance, under a ratio of par.MatchRatio²."""

    dtype_kp = _features.KEYPOINT

    def __init__(
        self,
        size: int = 16384,
        devicetype: str = "all",
        profile: bool = False,
        device: Any = None,
        block_size: Any = None,
        roi: Any = None,
        ctx: Any = None,
        ROI: Any = None,
        **older: Any,
    ) -> None:
        self.device = _device(devicetype, older)
        self.set_roi(ROI if roi is None else roi)

    def set_roi(self, roi: Any) -> None:
        """Only keypoints of the first set that lie where `roi` is not 0 are matched."""
        self.roi = None if roi is None else np.asarray(roi)

    def unset_roi(self) -> None:
        self.roi = None

    def match(self, nkp1: Any, nkp2: Any, raw_results: bool = False) -> Any:
        """Pairs of keypoints, of shape (n, 2); or with `raw_results`, their int32 indices."""
        first, second = (np.asarray(keypoints).view(_features.KEYPOINT) for keypoints in (nkp1, nkp2))
        pairs = _features.match(first, second, ratio=par.MatchRatio**2, metric="l1", device=self.device)
        if self.roi is not None:
            pairs = pairs[_inside(first[pairs[:, 0]], self.roi)]
        return pairs if raw_results else np.stack([first[pairs[:, 0]], second[pairs[:, 1]]], 1).view(np.recarray)

    __call__ = match


def _fit(matching: Any, shift_only: bool, double_check: bool) -> Array:
    """A 3x3 matrix on (y, x, 1), by least squares."""
    start, end = _places(matching[:, 0]), _places(matching[:, 1])
    transform = np.eye(3)
    if shift_only or len(matching) < _LEAST_FOR_AFFINE:
        transform[:2, 2] = np.median(end - start, 0)
        return transform
    source, kept = np.c_[start, np.ones(len(start))], np.ones(len(start), bool)
    for _ in range(8 if double_check else 1):
        transform[:2] = np.linalg.lstsq(source[kept], end[kept], rcond=None)[0].T
        errors = np.linalg.norm(source @ transform[:2].T - end, axis=1)
        kept = errors <= 4 * np.median(errors)
    return transform


class LinearAlign:
    """Aligns frames to a reference by an affine fit to matched keypoints. `voxelmill.register` is more precise."""

    def __init__(
        self,
        image: Any,
        mask: Any = None,
        extra: Any = 0,
        init_sigma: float | None = None,
        ctx: Any = None,
        devicetype: str = "all",
        platformid: Any = None,
        deviceid: Any = None,
        block_size: Any = None,
        profile: bool = False,
        ROI: Any = None,
        **older: Any,
    ) -> None:
        self.ref = np.asarray(image)
        if self.ref.ndim not in (2, 3):
            raise ArgumentError(f"image has shape {self.ref.shape}; it must be one gray or RGB frame")
        self.shape, self.RGB = self.ref.shape[:2], self.ref.ndim == 3
        self.extra = (int(extra),) * 2 if np.ndim(extra) == 0 else tuple(extra[:2])
        self.outshape = tuple(length + 2 * more for length, more in zip(self.shape, self.extra, strict=True))
        self.mask = ROI if mask is None else mask
        self.sift = SiftPlan(template=self.ref, init_sigma=init_sigma, devicetype=devicetype, **older)
        self.match = MatchPlan(devicetype=devicetype, roi=self.mask)
        self.ref_kp = self.sift.keypoints(self.ref, self.mask)
        self.relative_transfo: Array | None = None

    def align(
        self,
        img: Any,
        shift_only: bool = False,
        return_all: bool = False,
        double_check: bool = False,
        relative: bool = False,
        orsa: bool = False,
    ) -> Any:
        """The frame with out[p] = img[matrix @ p + offset] on (y, x), or None if nothing matches.

        Args:
            img: A gray or RGB frame.
            shift_only: Fit only a shift, as is also done for fewer than 18 matches.
            return_all: Return a dict of result, keypoint, matching, offset, matrix and rms.
            double_check: Refit without the matches that lie far from the fit.
            relative: Match against the frame before, and accumulate the transforms.
            orsa: Keep only the matches that agree too well to be chance.
        """
        frame = np.asarray(img, np.uint8 if np.ndim(img) == 3 else np.float32)
        keypoints = self.sift.keypoints(frame)
        matching = self.match.match(self.ref_kp, keypoints)
        if orsa:
            matching = matching[meaningful_matches(_places(matching[:, 0]), _places(matching[:, 1]), frame.shape)]
        if len(matching) == 0:
            return None
        transform = _fit(matching, shift_only, double_check)
        errors = _places(matching[:, 0]) @ transform[:2, :2].T + transform[:2, 2] - _places(matching[:, 1])
        if relative:
            self.ref_kp = keypoints
            transform = self.relative_transfo = (
                transform if self.relative_transfo is None else transform @ self.relative_transfo
            )
        on_xy, fill = transform[np.ix_([1, 0, 2], [1, 0, 2])], float(frame[np.isfinite(frame)].min())
        result = warp(frame, on_xy, fill=fill, shape=self.outshape, color=frame.ndim == 3, device=self.sift.device)
        if not return_all:
            return result
        return {
            "result": result,
            "keypoint": keypoints,
            "matching": matching,
            "offset": transform[:2, 2].astype(np.float32),
            "matrix": transform[:2, :2].astype(np.float32),
            "rms": float(np.sqrt((errors**2).sum(1).mean())),
        }

    __call__ = align
