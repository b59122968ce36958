"""NumPy, CuPy and PyTorch arrays as native arrays and back, sharing their memory."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._errors import ArgumentError

# Looking a dtype up is several times quicker than asking it for its name. A bool is taken as a byte.
_TYPE_NAMES = {np.dtype(code): np.dtype(code).name for code in "BbHhIiLlQqefdFD"} | {np.dtype(bool): "uint8"}


class Borrowed(NamedTuple):
    """A caller's array as the library sees it."""

    array: _native.Array
    stream: int  # The CUDA stream that the caller's library is on; 0 on the host.
    wrap: Callable[[_native.Array], Any]  # Gives a result to the same library.


def _type_name(dtype: Any, name: str) -> str:
    try:
        return _TYPE_NAMES[dtype]
    except KeyError:
        raise ArgumentError(f"{name} has type {dtype}; it must be an array of integers or floats") from None


def _borrow_numpy(value: Any, name: str, writable: bool) -> Borrowed:
    if writable and not (isinstance(value, np.ndarray) and value.flags.writeable):
        raise ArgumentError(f"{name} must be a writable NumPy, CuPy or PyTorch array")
    if np.ma.is_masked(value):
        raise ArgumentError(f"{name} is a masked array; fill it first, with .filled(value)")
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"{name} must be a NumPy, CuPy or PyTorch array: {error}") from None
    if not (array.dtype.isnative and array.flags.aligned):
        if writable:
            raise ArgumentError(f"{name} must be aligned and in the machine's byte order")
        array = array.astype(array.dtype.newbyteorder("="))
    address = array.__array_interface__["data"][0]
    native = _native.borrow(address, _type_name(array.dtype, name), array.shape, array.strides, -1, array)
    return Borrowed(native, 0, np.asarray)


def _to_cupy(array: _native.Array) -> Any:
    cupy = sys.modules["cupy"]
    if array.nbytes == 0:
        with cupy.cuda.Device(array.cuda_index):
            return cupy.empty(array.shape, array.dtype)
    memory = cupy.cuda.UnownedMemory(array.address, array.nbytes, array, array.cuda_index)
    return cupy.ndarray(array.shape, array.dtype, cupy.cuda.MemoryPointer(memory, 0), array.strides)


def _borrow_cupy(array: Any, name: str) -> Borrowed:
    card = array.data.device_id
    native = _native.borrow(array.data.ptr, _type_name(array.dtype, name), array.shape, array.strides, card, array)
    return Borrowed(native, sys.modules["cupy"].cuda.get_current_stream(card).ptr, _to_cupy)


def _to_torch(array: _native.Array) -> Any:
    return sys.modules["torch"].from_dlpack(array.to_dlpack())


def _borrow_torch(tensor: Any, name: str, writable: bool) -> Borrowed:
    torch = sys.modules["torch"]
    if tensor.device.type not in ("cpu", "cuda") or tensor.layout != torch.strided:
        raise ArgumentError(f"{name} must be a dense tensor on the CPU or a CUDA device, not on {tensor.device}")
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ArgumentError(f"{name} requires a gradient, which this function would drop; pass {name}.detach()")
    if not writable:
        tensor = tensor.float() if tensor.dtype == torch.bfloat16 else tensor.resolve_conj().resolve_neg()
    dtype = str(tensor.dtype).removeprefix("torch.").replace("bool", "uint8")
    strides = [stride * tensor.element_size() for stride in tensor.stride()]
    card = tensor.get_device()
    native = _native.borrow(tensor.data_ptr(), dtype, tuple(tensor.shape), strides, card, tensor)
    return Borrowed(native, torch.cuda.current_stream(card).cuda_stream if card >= 0 else 0, _to_torch)


def note_stream(value: Any, stream: int, owner: Any = None) -> None:
    """Tell a DeviceArray of the CUDA stream that has the latest work on it, and of what keeps that stream alive."""
    if isinstance(getattr(value, "_borrowed", None), Borrowed):
        value._stream, value._stream_owner = stream, owner


def borrow(value: Any, name: str, *, writable: bool = False) -> Borrowed:
    """View `value` without a copy where its layout allows. `name` is the argument's, for errors."""
    if not isinstance(value, np.ndarray):
        if isinstance(own := getattr(value, "_borrowed", None), Borrowed):
            return own
        # A library that has not been imported cannot have made the value.
        cupy, torch = sys.modules.get("cupy"), sys.modules.get("torch")
        if cupy is not None and isinstance(value, cupy.ndarray):
            return _borrow_cupy(value, name)
        if torch is not None and isinstance(value, torch.Tensor):
            return _borrow_torch(value, name, writable)
    return _borrow_numpy(value, name, writable)
