"""Your own code on the device."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._arrays import borrow, note_stream
from ._call import Memory, from_native, make_call, to_native
from ._errors import ArgumentError
from ._image import Image
from ._interop import Queue, foreign, lengths, queue_for, type_name
from ._texture import Texture


@dataclass(frozen=True)
class LocalMemory:
    """The argument for a VM_LOCAL pointer: this many bytes, shared by each group."""

    nbytes: int


@dataclass(frozen=True)
class KernelHandles:
    """A cl_program and cl_kernel, or a CUmodule and CUfunction."""

    program: int
    kernel: int


def _macro(value: Any) -> str:
    if isinstance(value, (type, np.dtype)):
        return f"{np.dtype(value).kind}{8 * np.dtype(value).itemsize}"
    return str(int(value) if isinstance(value, bool) else value)


def _plain(value: Any) -> Any:
    """An argument other than an array, as a type that the extension knows."""
    if isinstance(value, Texture):
        return value._native
    if isinstance(value, LocalMemory):
        return _native.LocalBytes(lengths(value.nbytes, "nbytes")[0])
    if isinstance(value, (np.generic, np.ndarray)) and value.size <= 4:
        return value.tobytes() if value.dtype.kind == "V" else _plain(value.tolist())
    if isinstance(value, numbers.Integral):
        return int(value)
    return value if isinstance(value, (float, bytes, tuple, list)) else None


class Kernel:
    """A kernel in the dialect of docs/dialect.md, which runs on CUDA and OpenCL; or in plain CUDA C++ or OpenCL C.

    Attributes:
        name: The kernel's name.
    """

    def __init__(
        self, source: str, name: str | None = None, *, defines: Mapping[str, Any] | None = None, device: str = "auto"
    ) -> None:
        """Compile a kernel. One that takes textures is compiled when it is called, for their formats.

        Args:
            source: The text.
            name: Which kernel, if the source has several.
            defines: Macros. A NumPy type becomes the dialect's name for it.
            device: "auto" is where the arguments are, or else the best there is. "cpu" is an OpenCL driver for it.
        """
        if not (isinstance(source, str) and isinstance(name or "", str) and isinstance(device, str)):
            raise ArgumentError("source, name and device must be text")
        self._recipe: tuple[Any, ...] | None = source, name, defines, device
        macros = {str(macro): _macro(value) for macro, value in (defines or {}).items()}
        self._take(_native.Kernel.of(source, name or "", device, macros, "source"))
        if not self._native.takes_textures:
            self._native.handles()

    def _take(self, native: _native.Kernel) -> "Kernel":
        self._native, self.name, self._parameters = native, native.name, native.parameters()
        return self

    @classmethod
    def adopt(
        cls,
        declaration: str,
        device: str,
        *,
        kernel: int = 0,
        program: int = 0,
        name: str | None = None,
        retain: bool = True,
        owner: Any = None,
    ) -> "Kernel":
        """Another library's cl_kernel or CUfunction, or a kernel of its cl_program or CUmodule.

        `declaration` is the kernel's plain source or just its first line, against which arguments are checked. See
        `DeviceArray.adopt` for `retain` and `owner`.
        """
        if bool(kernel) == bool(program):
            raise ArgumentError("give the handle of either kernel or program")
        adopted = cls.__new__(cls)
        adopted._recipe, handle = None, foreign(kernel or program, retain, owner)
        return adopted._take(_native.Kernel.adopt(queue_for(device), handle, bool(program), declaration, name or ""))

    @property
    def handles(self) -> KernelHandles:
        """The raw handles, valid while this kernel lives."""
        return KernelHandles(*self._native.handles())

    def _arguments(self, values: Sequence[Any], first: int = 0) -> tuple[list[Any], int]:
        """The values for the parameters from `first` on, and the CUDA stream of their library."""
        arguments, stream = [_plain(value) for value in values], 0
        for i, (name, is_array, written) in enumerate(self._parameters[first : first + len(values)]):
            value = values[i].data if isinstance(values[i], Image) else values[i]
            if is_array and hasattr(value, "shape") and not isinstance(value, (Texture, np.generic)):
                label = f"argument '{name}' of kernel {self.name}" + ", which is not const," * written
                borrowed = borrow(value, label, writable=written)
                arguments[i], stream = borrowed.array, stream or borrowed.stream
        return arguments, stream

    def __call__(
        self,
        *arguments: Any,
        grid: int | Sequence[int],
        group: int | Sequence[int] = (),
        queue: Queue | None = None,
        timed: bool = False,
        shared_bytes: int = 0,
    ) -> float | None:
        """Check the arguments and launch. Waits only if it is timed, or writes to something on the host.

        Args:
            arguments: Arrays, Textures, numbers, tuples for vectors, NumPy records or bytes for structs, LocalMemory.
                Host arrays are copied to the device, and back unless their parameter is const.
            grid: Threads along x, y and z. It is rounded up to whole groups, so the kernel checks its position.
            group: Threads in a group; 256, or 32 by 8, if not given.
            queue: Where to launch; the shared queue, or the stream of CuPy or PyTorch arguments, if not given.
            timed: Return the kernel's time in seconds, by the device's clock.
            shared_bytes: The size of plain CUDA's `extern __shared__` memory.
        """
        values, stream = self._arguments(arguments)
        own = None if queue is None else queue_for("auto", queue)
        sizes = lengths(grid, "grid"), lengths(group, "group")
        seconds = self._native.launch(
            values, *sizes, own, stream, bool(timed), lengths(shared_bytes, "shared_bytes")[0]
        )
        if queue is not None:
            queue._hold((self, values))
        for argument in arguments:
            note_stream(argument, stream if queue is None else queue.handle, queue)
        return seconds if timed else None

    def _add_to(self, pipeline: _native.Pipeline, halo: int | None = None, **named: Any) -> None:
        names = [name for name, _, _ in self._parameters[4:]]
        if set(named) != set(names):
            raise ArgumentError(f"kernel {self.name} takes {names} after its height, not {list(named)}")
        values = self._arguments([named[name] for name in names], 4)[0]
        self._native.add_to(pipeline, values, None if halo is None else lengths(halo, "halo")[0])

    def __getstate__(self) -> tuple[Any, ...]:
        if self._recipe is None:
            raise ArgumentError("an adopted kernel cannot be pickled")
        return self._recipe

    def __setstate__(self, recipe: tuple[Any, ...]) -> None:
        Kernel.__init__(self, recipe[0], recipe[1], defines=recipe[2], device=recipe[3])


def elementwise(
    expression: str,
    /,
    *,
    dtype: Any = None,
    device: str = "auto",
    out: Any = None,
    memory: Memory = None,
    threads: int | None = None,
    **operands: Any,
) -> Any:
    """An expression of the dialect at every element, in float32: `elementwise("a > t ? a : 0", a=image, t=5)`.

    Args:
        expression: C, in the operands' names.
        operands: Numbers; and arrays or Images, which broadcast as in NumPy. The result is of the kind of the first
            that has its full shape.
        dtype: The result's type, into which values round and saturate; that of `out`, or float32, if not given.
        device: As for Kernel.
        out: An array of the result's shape, to receive it.
        memory: Working memory, in bytes or such as "2G".
        threads: CPU threads; all cores if not given.
    """
    if not isinstance(expression, str):
        raise ArgumentError(f"expression is {expression!r}; it must be text")
    arrays = {name: to_native(value, name) for name, value in operands.items() if not isinstance(value, numbers.Real)}
    values = {name: arrays[name][0] if name in arrays else float(value) for name, value in operands.items()}
    call = make_call(device, memory, threads, max((source.stream for _, source in arrays.values()), default=0), out)
    if dtype is None:
        dtype = "float32" if out is None else borrow(out.data if isinstance(out, Image) else out, "out").array.dtype
    result = _native.elementwise(expression, values, type_name(dtype), call)
    first = next((name for name in arrays if arrays[name][1].array.shape == result.data.shape), next(iter(arrays)))
    return from_native(result, operands[first], arrays[first][1], out)
