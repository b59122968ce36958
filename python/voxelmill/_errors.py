"""The exceptions, one for each ErrorCode of the library, and its warning."""

import sys
import warnings
from types import FrameType


class Error(Exception):
    """The base of every error that Voxelmill raises."""


class ArgumentError(Error, ValueError):
    """An option or array that the operation cannot take."""


class FileError(Error, OSError):
    """A file that cannot be opened, read or written."""


class FormatError(Error, ValueError):
    """A file whose content is damaged or not understood."""


class DeviceError(Error, RuntimeError):
    """A device that is missing, unusable or has failed."""


class OutOfMemoryError(Error, MemoryError):
    """Host or device memory is exhausted, or the budget is too small."""


class CompileError(Error, RuntimeError):
    """A kernel that does not compile."""


class ResultError(Error, RuntimeError):
    """The work ran, but its result cannot be trusted."""


class VoxelmillWarning(UserWarning):
    """A doubt that did not end the call."""


BY_CODE = (ArgumentError, FileError, FormatError, DeviceError, OutOfMemoryError, CompileError, Error, ResultError)


def warn(message: str) -> None:
    """Issue a warning that points at the user's own line."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("voxelmill."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, VoxelmillWarning, stacklevel=level)
