"""What the tests may use of this machine."""

import functools
import os
import subprocess

import numpy as np
import pytest

import voxelmill as vm

# CUDA is tested wherever a card is present, or when it is asked for.
DEVICES = (os.environ.get("VOXELMILL_TEST_DEVICES") or "cpu,opencl" + ",cuda" * os.path.exists("/dev/nvidiactl")).split(
    ","
)


def lacking(reason):
    """A missing tool is a named skip for a user, and a failure in CI or when its device was asked for."""
    if os.environ.get("CI") or os.environ.get("VOXELMILL_TEST_DEVICES"):
        pytest.fail(reason)
    pytest.skip(reason)


@functools.cache
def problem_with(device):
    try:
        vm.gaussian(np.zeros((0, 0), np.float32), device=device)
    except vm.DeviceError as error:
        return str(error)
    return ""


def need_device(name):
    if problem := problem_with(name):
        lacking(problem)


def need_chosen_device(name):
    """For a test of one backend, which a run on other backends skips."""
    if name not in DEVICES:
        pytest.skip(f"{name} is not among the devices")
    need_device(name)


def command(*words, status=0, **options):
    """Run the native command, check its exit status, and return the finished process."""
    done = subprocess.run(["voxelmill", *map(str, words)], capture_output=True, text=True, check=False, **options)
    assert done.returncode == status, done.stderr
    return done
