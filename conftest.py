"""A test that takes the `device` fixture runs on every backend, and beside vector loops on every instruction set."""

import pytest

from support.machine import DEVICES, need_device
from voxelmill import _native


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        sets = _native.instruction_sets()
        if not any(metafunc.definition.path.parent.glob("*_simd.cpp")):
            sets = sets[:1]
        cpus = [f"cpu-{name}" for name in sets]
        chosen = [variant for name in DEVICES for variant in (cpus if name == "cpu" else [name])]
        metafunc.parametrize("device", chosen, indirect=True)


@pytest.fixture
def device(request):
    name, _, instruction_set = request.param.partition("-")
    need_device(name)
    _native.use_instruction_set(instruction_set or _native.instruction_sets()[0])
    yield name
    _native.use_instruction_set(_native.instruction_sets()[0])


@pytest.fixture(params=[name for name in DEVICES if name != "cpu"])
def kernel_device(request):
    """Each backend that runs kernels."""
    need_device(request.param)
    return request.param
