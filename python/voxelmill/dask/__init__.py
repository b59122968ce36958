"""The operations on Dask arrays, under the same names, and recipes on a cluster. Needs the extra `dask`."""

from collections.abc import Callable
from typing import Any

try:
    from ._blocks import apply as apply
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"{error}; install it with: pip install 'voxelmill[dask]'") from None
from ._align import align as align
from ._operations import lazy_functions
from ._operations import read as read
from ._recipes import run as run
from ._stitch import stitch as stitch

_FUNCTIONS = lazy_functions()


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in _FUNCTIONS:
        raise AttributeError(f"voxelmill.dask has no function {name!r}")
    return _FUNCTIONS[name]


def __dir__() -> list[str]:
    return [*globals(), *_FUNCTIONS]
