"""NVIDIA's NPP as a peer, through ctypes, on CuPy arrays."""

import ctypes as c
import ctypes.util
from typing import Any

import numpy as np
from job import Call


class Pair(c.Structure):
    _fields_ = (("x", c.c_int), ("y", c.c_int))


class Rectangle(c.Structure):
    _fields_ = (("corner", Pair), ("size", Pair))


class StreamContext(c.Structure):
    _fields_ = (
        ("stream", c.c_void_p),
        ("card", c.c_int),
        ("multiprocessors", c.c_int),
        ("threads_per_multiprocessor", c.c_int),
        ("threads_per_block", c.c_int),
        ("shared_bytes", c.c_size_t),
        ("major", c.c_int),
        ("minor", c.c_int),
        ("flags", c.c_uint),
        ("reserved", c.c_int),
    )


REPLICATE = 2


def _peer(library: str, function: str, *arguments: Any) -> dict[str, Call]:
    import cupy

    try:
        call = getattr(c.CDLL(ctypes.util.find_library(library) or f"lib{library}.so"), function + "_Ctx")
    except OSError:
        return {}
    card = cupy.cuda.runtime.getDeviceProperties(0)
    names = ("multiProcessorCount", "maxThreadsPerMultiProcessor", "maxThreadsPerBlock", "sharedMemPerBlock")
    context = StreamContext(None, 0, *(card[name] for name in names), card["major"], card["minor"])

    def run() -> None:
        words = [c.c_void_p(value.data.ptr) if isinstance(value, cupy.ndarray) else value for value in arguments]
        if (status := call(*words, context)) < 0:
            raise RuntimeError(f"{function} gave status {status}")

    return {"NPP": run}


def _size(image: Any) -> Pair:
    return Pair(image.shape[1], image.shape[0])


def _filter(function: str, image: Any, *options: Any) -> dict[str, Call]:
    size, step = _size(image), image.strides[0]
    return _peer("nppif", function, image, step, size, Pair(0, 0), image.copy(), step, size, *options, REPLICATE)


def gray(rgb: Any) -> dict[str, Call]:
    return _peer("nppicc", "nppiRGBToGray_8u_C3C1R", rgb, rgb.strides[0], rgb[..., 0].copy(), rgb.shape[1], _size(rgb))


def bilateral(image: Any, radius: int, sigma_space: float, sigma_range: float) -> dict[str, Call]:
    squares = c.c_float(sigma_range**2), c.c_float(sigma_space**2)
    return _filter("nppiFilterBilateralGaussBorder_32f_C1R", image, radius, 1, *squares)


def gaussian(image: Any) -> dict[str, Call]:
    """NPP's widest mask, 15x15."""
    return _filter("nppiFilterGaussBorder_32f_C1R", image, 700)


def warp(image: Any, matrix: Any, interpolation: str) -> dict[str, Call]:
    size, step, whole = _size(image), image.strides[0], Rectangle(Pair(0, 0), _size(image))
    values = (c.c_double * 6)(*np.ravel(matrix[:2]))
    kind = {"linear": 2, "cubic": 4}[interpolation]
    return _peer(
        "nppig", "nppiWarpAffineBack_32f_C1R", image, size, step, whole, image.copy(), step, whole, values, kind
    )
