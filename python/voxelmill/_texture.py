"""Textures, and results written into OpenGL's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._arrays import Borrowed, borrow
from ._call import make_call, to_native
from ._errors import ArgumentError
from ._image import Image
from ._interop import DeviceArray, Queue, foreign, lengths, queue_for, type_name

_OPTIONS = ("kind", "order", "filter", "address", "normalized_coordinates", "normalized_values", "writable")


def _options(address: str | Sequence[str] = "clamp", **options: Any) -> _native.TextureOptions:
    modes = [address] if isinstance(address, str) or not isinstance(address, Sequence) else list(address)
    if not 1 <= len(modes) <= 3:
        raise ArgumentError(f"address is {address!r}; it must be one mode, or one each for x, y and z")
    by_axis = dict(zip(("address", "address_y", "address_z"), modes + modes[-1:] * 2, strict=False))
    return _native.TextureOptions.of(options | by_axis)


def _borrow(value: Any, name: str, writable: bool = False) -> Borrowed:
    return borrow(value.data if isinstance(value, Image) else value, name, writable=writable)


@dataclass(frozen=True)
class TextureHandles:
    """A CUtexObject, 0, CUsurfObject and CUarray; or a cl_mem, cl_sampler, the cl_mem again and 0. 0 is none."""

    texture: int
    sampler: int
    surface: int
    array: int


class PendingDownload:
    """Texels on their way to an array."""

    def __init__(self, native: _native.Pending, out: Any) -> None:
        self._native, self._out = native, out

    def done(self) -> bool:
        return self._native.done()

    def result(self) -> Any:
        """Wait, and return the array."""
        self._native.wait()
        return self._out

    def __del__(self) -> None:
        # Without the GIL, which the copying thread may need in order to end.
        self._native.wait()


class Texture:
    """Texels that are read at any position, by a GPU's rule: x comes first, and the centre of texel i is at i + 0.5.

    Attributes:
        shape, dtype: Of the texels as an array.
        device: The device's id.
        in_hardware: Whether it is a CUDA texture object or an OpenCL image. If not, software gives the same values.
        kind, order, filter, address, normalized_coordinates, normalized_values, writable: As given or worked out.
    """

    kind: str
    order: str
    filter: str
    normalized_coordinates: bool
    normalized_values: bool
    writable: bool

    def __init__(
        self,
        data: Any,
        filter: str = "linear",
        address: str | Sequence[str] = "clamp",
        *,
        kind: str = "auto",
        order: str = "auto",
        color: bool = False,
        normalized_coordinates: bool = False,
        normalized_values: bool = False,
        writable: bool = False,
        copy: bool = True,
        device: str = "auto",
    ) -> None:
        """Make a texture of an array.

        Args:
            data: ([depth or layers,] [height,] width[, channels]) of float32, float16 or integers of up to 32 bits.
                With `kind="layered"`, also a list of images that may differ in size.
            filter: "nearest"; "linear", which is exact; or "hardware", whose weights may have only 8 bits.
            address: "clamp", "border" (zeros), "repeat" or "mirror"; or one of them each for x, y and z.
            kind: "1d", "2d", "3d", "layered" or "cubemap" (faces +x, -x, +y, -y, +z, -z).
            order: "r", "intensity", or the channels along the last axis: "rg", "rgb", "rgba", "bgra" or "argb".
            color: Take the last axis of a bare array as one to four channels. An Image has them where its axes say S.
            normalized_coordinates: Coordinates run from 0 to 1, not from 0 to the size.
            normalized_values: 8 and 16-bit integers stand for 0 to 1, or for -1 to 1 if they are signed.
            writable: Kernels may write to it, as a surface.
            copy: If False, the texture lies over the memory of `data`, which must be on the device.
            device: "auto", "cpu", "cuda[:n]" or "opencl[:n]".
        """
        options = _options(
            address,
            filter=filter,
            kind=kind,
            order=order,
            normalized_coordinates=normalized_coordinates,
            normalized_values=normalized_values,
            writable=writable,
            copy=copy,
        )
        if kind == "layered" and isinstance(data, (list, tuple)):
            layers = [to_native(layer, "layer", color=color) for layer in data]
            queue = queue_for(device, None, layers[0][1] if layers else None)
            self._take(_native.Texture.layered(queue, [image for image, _ in layers], options))
            return
        image, source = to_native(data, "data", color=color)
        if not copy:
            if _borrow(data, "data", writable).array.address != source.array.address:
                raise ArgumentError("copy is off, so data must be an aligned array in the machine's byte order")
            device = _native.device_of(source.array) if device == "auto" else device
        self._take(_native.Texture.of(queue_for(device, None, source), image, options))
        pixels = data.data if isinstance(data, Image) else data
        self._read_only = not copy and isinstance(pixels, np.ndarray) and not pixels.flags.writeable

    def _take(self, native: _native.Texture) -> "Texture":
        facts = native.describe()
        self._native, self._color, self._read_only = native, facts["color"], False
        self.shape: tuple[int, ...] = tuple(facts["shape"])
        self.dtype: np.dtype[Any] = np.dtype(facts["dtype"])
        self.device: str = facts["device"]
        self.in_hardware: bool = facts["in_hardware"]
        vars(self).update({name: facts[name] for name in _OPTIONS})
        self.address: tuple[str, ...] = tuple(facts["address"])
        return self

    @classmethod
    def zeros(
        cls,
        shape: int | Sequence[int],
        dtype: Any = "float32",
        *,
        color: bool = False,
        device: str = "auto",
        **options: Any,
    ) -> "Texture":
        """A writable texture of zeros. The options are those of the constructor."""
        settings = _options(**{"writable": True, **options})
        native = _native.Texture.zeros(queue_for(device), type_name(dtype), lengths(shape, "shape"), color, settings)
        return cls.__new__(cls)._take(native)

    def zeros_like(self, **changes: Any) -> "Texture":
        """A writable texture of zeros with this one's shape, type, options and device, but for `changes`."""
        own = {name: getattr(self, name) for name in (*_OPTIONS, "shape", "dtype", "device")}
        return self.zeros(**{**own, "color": self._color, "writable": True, **changes})

    @classmethod
    def adopt(cls, handle: int, device: str, *, sampler: int = 0, retain: bool = True, owner: Any = None) -> "Texture":
        """A CUtexObject; or a cl_mem image, read as its cl_sampler says. See `DeviceArray.adopt` for the rest."""
        native = _native.Texture.adopt(
            queue_for(device), foreign(handle, retain, owner), foreign(sampler, retain, None)
        )
        return cls.__new__(cls)._take(native)

    @property
    def handles(self) -> TextureHandles:
        """The raw handles, valid while this texture lives. Synchronize its queue before another library uses them."""
        return TextureHandles(*self._native.handles())

    def sample(self, points: Any, *, out: Any = None, threads: int | None = None) -> Any:
        """The values at `points`, as float32 in an array of the same kind.

        Args:
            points: (..., n): x, y and z; or x, y and the layer; or a direction, for a cubemap.
            out: An array to receive the result. Its last axis holds red, green, blue and alpha, if there are channels.
            threads: CPU threads; all cores if not given.
        """
        source = _borrow(points, "points")
        values = self._native.sample(source.array, make_call(self.device, None, threads, source.stream, out))
        return source.wrap(values) if out is None else out

    def upload(self, data: Any, queue: Queue | None = None) -> None:
        """Replace the texels with an array of any strides. Returns before the device is done; later uses come after."""
        if self._read_only:
            raise ArgumentError("the texture lies over a read-only array")
        source = _borrow(data, "data")
        self._native.upload(queue_for(self.device, queue, source), source.array)
        if queue is not None:
            queue._hold(source)

    def download(self, out: Any = None, queue: Queue | None = None) -> Any:
        """The texels as a NumPy array, or in `out`, of any strides. Waits only if that is on the host."""
        out = np.empty(self.shape, self.dtype) if out is None else out
        target = _borrow(out, "out", True)
        self._native.download(queue_for(self.device, queue, target), target.array)
        if queue is not None:
            queue._hold(target)
        return out

    def download_later(self, out: Any = None, queue: Queue | None = None) -> PendingDownload:
        """As `download`, without waiting. The result holds the texels as they are at this point of the queue."""
        out = np.empty(self.shape, self.dtype) if out is None else out
        target = _borrow(out, "out", True)
        return PendingDownload(self._native.download_later(queue_for(self.device, queue, target), target.array), out)

    def __repr__(self) -> str:
        return f"<Texture {self.kind} {self.shape} {self.dtype} {self.order} on {self.device}>"


@dataclass(frozen=True)
class TextureSupport:
    """What a device offers for one kind of texture.

    Attributes:
        largest: The width, height, and depth or layers that a copied texture may have.
        formats: The (order, dtype, normalized_values) that its texture units hold. Every other is held in software.
    """

    largest: tuple[int, ...]
    formats: tuple[tuple[str, str, bool], ...]


def texture_support(device: str = "auto", kind: str = "2d", *, writable: bool = False) -> TextureSupport:
    """The limits and hardware formats of a device."""
    largest, formats = _native.texture_support(queue_for(device), _options(kind=kind, writable=writable))
    return TextureSupport(tuple(largest), tuple(formats))


class OpenGLTexture:
    """Level 0 of your GL_TEXTURE_2D, as a place to put results. Its OpenGL context must be current for every call.

    Attributes:
        shape, dtype: What `write` takes: (height, width, channels) of uint8, uint16, float16 or float32.
        shared: Whether pixels on the device go straight into it. If not, they are uploaded through the host.
    """

    def __init__(self, texture: int, device: str = "auto") -> None:
        """`texture` is the name that glGenTextures gave, such as a moderngl texture's `glo`."""
        if not (isinstance(texture, (int, np.integer)) and 0 <= texture < 2**32):
            raise ArgumentError(f"texture is {texture!r}; it must be the integer name of an OpenGL texture")
        queue = queue_for(device)
        self._native, self.device = _native.OpenGlTarget.of(queue, int(texture)), queue.device
        self.shape, self.dtype = tuple(self._native.shape), np.dtype(self._native.dtype)
        self.shared = self._native.shared

    def write(self, pixels: Any, queue: Queue | None = None) -> None:
        """Replace the pixels with an array or a Texture. Row 0 becomes OpenGL's row 0, which it draws at the bottom."""
        if isinstance(pixels, Texture):
            own = DeviceArray._of(queue_for(pixels.device, queue).empty(pixels.dtype.name, pixels.shape, False))
            pixels = pixels.download(own, queue)
        source = _borrow(pixels, "pixels")
        self._native.write(queue_for(self.device, queue, source), source.array)
        if queue is not None:
            queue._hold(source)
