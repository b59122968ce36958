"""The machine's devices."""

from dataclasses import dataclass, fields

from . import _native


@dataclass(frozen=True)
class Device:
    """A processor that Voxelmill can see.

    Attributes:
        id: What `device=` takes, such as "cuda:0".
        problem: Empty if the device is usable; else the cause and the cure.
    """

    id: str
    name: str
    detail: str
    is_gpu: bool
    compute_units: int
    memory_bytes: int
    problem: str


def devices() -> list[Device]:
    """List every device, the CPU first. This starts the GPU drivers."""
    return [Device(*(getattr(info, field.name) for field in fields(Device))) for info in _native.devices()]


def auto_device() -> tuple[str, str]:
    """The device that "auto" picks for a large job on host data, and why. Small jobs run on the CPU."""
    return _native.auto_device()


def release_memory() -> None:
    """Hand pooled host and device memory that is not in use back, for other libraries to use."""
    _native.release_memory()
