"""Numbers that describe a whole image."""

from typing import Any, NamedTuple

from . import _native
from ._call import Memory, Numbers, make_call, plain_options, to_native


class Statistics(NamedTuple):
    """Of an image's finite values; NaN if it has none."""

    finite_count: int
    minimum: float
    maximum: float
    mean: float
    percentiles: list[float]


def statistics(
    image: Any, percentiles: Numbers = (), *, device: str = "auto", memory: Memory = None, threads: int | None = None
) -> Statistics:
    """The minimum, maximum, mean and exact percentiles of an image. NaN and infinity are left out.

    Args:
        image: A NumPy, CuPy or PyTorch array, or an Image. Types wider than 16 bits are taken as float32.
        percentiles: Which to find, from 0 to 100. They are linear between neighbouring ranks, as in NumPy.
        device: "auto", "cpu", "cuda[:n]" or "opencl[:n]".
        memory: Working memory, in bytes or such as "2G".
        threads: CPU threads; all cores if not given.
    """
    native, borrowed = to_native(image, "image")
    call = make_call(device, memory, threads, borrowed.stream)
    return Statistics(*_native.statistics(native, plain_options(percentiles=percentiles), call))
