"""Calls from several threads, Ctrl-C, and the choice of device."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import voxelmill as vm
from support.samples import noise


def test_threads_get_their_own_results(device):
    images = [noise((3, 60, 70), seed=seed) for seed in range(12)]

    def work(image):
        return vm.gaussian(vm.bilateral(image, radius=1, device=device), sigma=2, device=device, memory="60K")

    with ThreadPoolExecutor(6) as pool:
        assert all(map(np.array_equal, pool.map(work, images), [work(image) for image in images]))


def test_the_number_of_threads_changes_nothing():
    image = noise((700, 900))
    assert np.array_equal(vm.bilateral(image, device="cpu", threads=1), vm.bilateral(image, device="cpu"))


def test_ctrl_c_stops_a_long_call():
    """The timer is a Python thread, so it fires only if the call has released the GIL."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    image, started = noise((8, 2000, 2000)), time.perf_counter()
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            vm.bilateral(image, radius=64, sigma_range=1, device="cpu")
    finally:
        signal.signal(signal.SIGINT, before)
    assert time.perf_counter() - started < 4


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("gpu", vm.ArgumentError),
        ("cuda:-1", vm.ArgumentError),
        ("cuda:99", vm.DeviceError),
        ("opencl:99", vm.DeviceError),
    ],
)
def test_a_named_device_never_falls_back(name, error):
    with pytest.raises(error, match=name):
        vm.gaussian(noise((4, 4)), device=name)


def test_auto_is_a_listed_usable_device():
    listed = {device.id: device for device in vm.devices()}
    chosen, reason = vm.auto_device()
    assert (listed[chosen].problem, bool(reason)) == ("", True)
    assert listed[chosen].is_gpu == any(device.is_gpu and not device.problem for device in listed.values())


def test_a_small_job_starts_no_driver():
    code = "import numpy, voxelmill; voxelmill.gaussian(numpy.ones((64, 64))); print(open('/proc/self/maps').read())"
    maps = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "_native" in maps
    assert not any(name in maps for name in ("libcuda", "libnvrtc", "libOpenCL"))
