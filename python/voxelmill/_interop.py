"""Queues, events and arrays on a device, and their raw handles."""

import operator
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._arrays import Borrowed, borrow
from ._errors import ArgumentError
from ._image import Image

# How DLPack and the CUDA array interface number these.
DLPACK_CUDA, LEGACY_STREAM, NO_STREAM = 2, 1, -1


def lengths(value: int | Sequence[int], name: str) -> list[int]:
    """One whole number or several, as a list."""
    try:
        numbers = [operator.index(length) for length in ([value] if np.ndim(value) == 0 else value)]  # type: ignore[arg-type, union-attr]
    except (TypeError, ValueError):
        numbers = [-1]
    if not all(0 <= number < 2**62 for number in numbers):
        raise ArgumentError(f"{name} is {value!r}; it must be whole numbers, none negative")
    return numbers


def type_name(dtype: Any) -> str:
    try:
        return str(np.dtype(dtype).name)
    except TypeError:
        raise ArgumentError(f"dtype is {dtype!r}; it must be a NumPy type, such as 'float32'") from None


def _handle(value: Any, name: str = "handle") -> int:
    if not (isinstance(value, (int, np.integer)) and 0 <= value < 2**64):
        raise ArgumentError(f"{name} is {value!r}; it must be an integer, such as PyOpenCL's int_ptr or CuPy's ptr")
    return int(value)


def foreign(handle: int, retain: bool, owner: Any) -> _native.Foreign:
    return _native.Foreign(_handle(handle), bool(retain), owner)


@dataclass(frozen=True)
class DeviceHandles:
    """A device's cl_platform_id, cl_device_id and cl_context; or 0, its CUdevice and its primary CUcontext."""

    platform: int
    device: int
    context: int


def device_handles(device: str = "auto") -> DeviceHandles:
    """The raw handles of a device. They stay valid, and stay Voxelmill's."""
    return DeviceHandles(*_native.device_handles(device))


def adopt_device(*, platform: int = 0, device: int = 0, context: int = 0, retain: bool = True) -> str:
    """The id, for `device=`, of the OpenCL device that raw handles name: the platform's or context's first by default.

    Another library's context becomes a new device, so that its buffers, images and queues can be adopted. It is kept
    until the process ends. CUDA needs none of this: its primary context is shared with CuPy and PyTorch.
    """
    return _native.adopt_device(
        _handle(platform, "platform"), _handle(device, "device"), _handle(context, "context"), bool(retain)
    )


class Event:
    """A point in a queue's work."""

    def __init__(self, native: _native.Event) -> None:
        self._native = native

    @classmethod
    def adopt(cls, handle: int, device: str, *, retain: bool = True, owner: Any = None) -> "Event":
        """A cl_event or CUevent. `retain` and `owner` are as in `DeviceArray.adopt`."""
        return cls(_native.Event.adopt(device, foreign(handle, retain, owner)))

    @property
    def handle(self) -> int:
        return self._native.handle

    def wait(self) -> None:
        self._native.wait()

    def done(self) -> bool:
        return self._native.done()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Event) and (self is other or self.handle == other.handle != 0)

    def __hash__(self) -> int:
        return self.handle


class Queue:
    """Work on one device that runs in order, beside that of other queues. It keeps alive what its work still uses.

    Attributes:
        device: The device's id.
    """

    def __init__(self, device: str = "auto") -> None:
        self._take(_native.Queue.make(device, None, None))

    def _take(self, native: _native.Queue) -> "Queue":
        self._native, self.device = native, native.device
        self._in_use: deque[tuple[_native.Event, Any]] = deque()
        return self

    @classmethod
    def shared(cls, device: str = "auto") -> "Queue":
        """The queue that calls use unless they are given another: on CUDA, the default stream."""
        return cls.__new__(cls)._take(_native.Queue.make(device, None, 0))

    @classmethod
    def adopt(cls, handle: int, device: str, *, retain: bool = True, owner: Any = None) -> "Queue":
        """A cl_command_queue or CUstream. `retain` and `owner` are as in `DeviceArray.adopt`."""
        return cls.__new__(cls)._take(_native.Queue.adopt(device, foreign(handle, retain, owner)))

    @property
    def handle(self) -> int:
        return self._native.handle

    def mark(self) -> Event:
        """The point after all work so far."""
        return Event(self._native.mark())

    def wait_for(self, event: Event) -> None:
        """Make later work wait for an event of the same device. The caller does not wait."""
        self._native.wait_for(event._native)

    def synchronize(self) -> None:
        """Wait for all work so far."""
        self._native.synchronize()
        self._hold(None)

    def _hold(self, used: Any) -> None:
        while self._in_use and self._in_use[0][0].done():
            self._in_use.popleft()
        if used is not None:
            self._in_use.append((self._native.mark(), used))

    def __del__(self) -> None:
        if getattr(self, "_in_use", None):
            self._native.synchronize()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Queue) and (self.device, self.handle) == (other.device, other.handle)

    def __hash__(self) -> int:
        return self.handle


def queue_for(device: str, queue: Queue | None = None, data: Borrowed | None = None) -> _native.Queue:
    """`queue` if there is one; else the device's shared queue, on the stream of the library that `data` is from."""
    if not isinstance(device, str):
        raise ArgumentError(f"device is {device!r}; it must be 'auto', 'cpu', 'cuda[:n]' or 'opencl[:n]'")
    if queue is None:
        return _native.Queue.make(device, data.array if data else None, data.stream if data else 0)
    if not isinstance(queue, Queue):
        raise ArgumentError(f"queue is {queue!r}; it must be a voxelmill.Queue; Queue.adopt takes a raw handle")
    return queue._native


class DeviceArray:
    """An array that stays on a device between calls, with no need of CuPy, and on OpenCL too. Every function takes one.

    Attributes:
        device: The device's id.
    """

    def __init__(self, data: Any, device: str = "auto") -> None:
        """Copy a NumPy, CuPy or PyTorch array to a device."""
        source = borrow(data.data if isinstance(data, Image) else data, "data")
        queue = queue_for(device, None, source)
        self._take(queue.empty(source.array.dtype, source.array.shape, False))
        queue.copy(source.array, self._borrowed.array)
        queue.synchronize()

    def _take(self, array: _native.Array) -> "DeviceArray":
        self._borrowed = Borrowed(array, 0, DeviceArray._of)
        self._stream = 0
        self.shape, self.dtype, self.device = tuple(array.shape), np.dtype(array.dtype), _native.device_of(array)
        self.ndim, self.size, self.nbytes = len(self.shape), array.nbytes // self.dtype.itemsize, array.nbytes
        return self

    @staticmethod
    def _of(array: _native.Array) -> "DeviceArray":
        return DeviceArray.__new__(DeviceArray)._take(array)

    @staticmethod
    def zeros(shape: int | Sequence[int], dtype: Any = "float32", device: str = "auto") -> "DeviceArray":
        queue = queue_for(device)
        array = queue.empty(type_name(dtype), lengths(shape, "shape"), True)
        queue.synchronize()
        return DeviceArray._of(array)

    @staticmethod
    def adopt(
        handle: int, shape: int | Sequence[int], dtype: Any, device: str, *, retain: bool = True, owner: Any = None
    ) -> "DeviceArray":
        """A cl_mem buffer or a CUDA device pointer, as a C-ordered array.

        Args:
            retain: On OpenCL, add a reference of our own. If False, the caller's reference becomes ours to release.
            owner: On CUDA, which counts no references, an object to keep alive. The memory is never freed by us.
        """
        native = _native.adopt_buffer(device, foreign(handle, retain, owner), type_name(dtype), lengths(shape, "shape"))
        return DeviceArray._of(native)

    @property
    def handle(self) -> int:
        """The cl_mem or CUDA device pointer, valid while this array lives."""
        return self._borrowed.array.address

    @property
    def _in_stream(self) -> Borrowed:
        return self._borrowed._replace(stream=self._stream)

    def numpy(self, queue: Queue | None = None) -> np.ndarray[Any, Any]:
        """A copy on the host, after the work of `queue`, or else of the shared queue or its latest CUDA stream."""
        host = np.empty(self.shape, self.dtype)
        queue_for(self.device, queue, self._in_stream).copy(self._borrowed.array, borrow(host, "out").array)
        return host

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.numpy(), dtype)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not self.device.startswith("cuda"):
            raise AttributeError("the array is not on a CUDA device")
        strides = tuple(self._borrowed.array.strides)
        return {
            "version": 3,
            "shape": self.shape,
            "strides": strides,
            "typestr": self.dtype.str,
            "data": (self.handle, False),
            "stream": self._stream or LEGACY_STREAM,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        if not self.device.startswith("cuda"):
            raise BufferError(f"only an array on a CUDA device can be shared by DLPack, not one on {self.device}")
        return DLPACK_CUDA, self._borrowed.array.cuda_index

    def __dlpack__(
        self, *, stream: int | None = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
    ) -> Any:
        """The same memory for another library, whose `stream` is made to wait for the work on it so far."""
        own = self.__dlpack_device__()
        if copy or (dl_device is not None and tuple(dl_device) != own):
            raise BufferError("a DeviceArray is only shared where it lies; use .numpy() for a copy")
        theirs = 0 if stream in (None, LEGACY_STREAM) else stream
        if theirs not in (NO_STREAM, self._stream):
            done = queue_for(self.device, None, self._in_stream).mark()
            _native.Queue.make(self.device, None, theirs).wait_for(done)
        return self._borrowed.array.to_dlpack()

    def __eq__(self, other: object) -> bool:
        """Whether both are the same memory, seen alike."""
        return isinstance(other, DeviceArray) and all(
            getattr(self, name) == getattr(other, name) for name in ("device", "handle", "shape", "dtype")
        )

    def __hash__(self) -> int:
        return self.handle

    def __repr__(self) -> str:
        return f"<DeviceArray {self.shape} {self.dtype} on {self.device}>"
