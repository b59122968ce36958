import os
import subprocess
import sys

import numpy as np
import pytest

import voxelmill as vm
from support.samples import noise
from support.tomography import assert_near, orbit

ANGLES, SHAPE = np.arange(9) * 81.0, (37, 12, 11)
BEAMS = {
    "cone": vm.ConeBeam(ANGLES, 70, 17, source_axis=40, axis_detector=20, center=7.2),
    "helix": orbit(ANGLES, 30, 17, (40, 20), heights=np.arange(9) * 3 - 12),
    "laminography": orbit(ANGLES, 40, 17, elevation=40),
}
METHODS = {
    "sirt": {"iterations": 3, "upper": 0.55},
    "sart": {"sweeps": 2, "subsets": 4, "initial": noise(SHAPE, np.float64, 2), "mask": True},
    "cgls": {"iterations": 3},
    "tv": {"iterations": 3},
}


@pytest.mark.parametrize(
    ("method", "beam"), [*((name, "cone") for name in METHODS), ("sart", "helix"), ("tv", "laminography")]
)
def test_parts_equal_the_whole(device, method, beam):
    sinogram = vm.project(noise(SHAPE), BEAMS[beam], device="cpu")

    def solved(**limit):
        residuals = []
        options = METHODS[method] | {
            "size": SHAPE,
            "device": device,
            "callback": lambda _, value: residuals.append(value),
        }
        return getattr(vm, method)(sinogram, BEAMS[beam], **options, **limit), residuals

    (whole, residuals), (parts, residuals_of_parts) = solved(), solved(memory="90K" if method == "tv" else "40K")
    assert_near(parts, whole)
    assert residuals_of_parts == pytest.approx(residuals, 1e-4)


@pytest.mark.small
def test_a_small_scan_in_parts(device):
    beam, sinogram = vm.ConeBeam([0, 70], 9, 5, source_axis=40, axis_detector=0), noise((2, 9, 5))
    options = {"size": (6, 5, 5), "iterations": 1}
    assert_near(vm.sirt(sinogram, beam, **options, memory=2000, device=device), vm.sirt(sinogram, beam, **options))


def test_files_go_where_they_are_told_and_leave_nothing(tmp_path, monkeypatch):
    options = {"geometry": BEAMS["cone"], "size": SHAPE, "iterations": 1, "device": "cpu"}
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    vm.sirt(noise((9, 70, 17)), **options, memory="40K")
    assert not list(tmp_path.iterdir())
    with pytest.raises(MemoryError, match="even in parts"):
        vm.sirt(noise((9, 70, 17)), **options, memory="4K")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    with pytest.raises(MemoryError, match=r"absent.*set TMPDIR"):
        vm.sirt(noise((9, 70, 17)), **options, memory="40K")


SHARED = """
import numpy as np, voxelmill as vm
beam = vm.ConeBeam(np.arange(9) * 81.0, 70, 17, source_axis=40, axis_detector=20)
sinogram = vm.DeviceArray(np.random.default_rng(0).random((9, 70, 17), np.float32), "opencl:0")
options = {"size": (37, 12, 11), "iterations": 2, "memory": "40K"}
one, both = (np.asarray(vm.sirt(sinogram, beam, **options, device=d)) for d in ("opencl:0", "auto"))
print(sum(device.id.startswith("opencl") for device in vm.devices()), np.abs(one - both).max() / one.max())
"""


def test_two_devices_share_the_parts(device):
    if not device.startswith("opencl"):
        pytest.skip("only PoCL can stand in for two devices")
    two = os.environ | {"POCL_DEVICES": "pthread pthread"}
    count, difference = subprocess.check_output([sys.executable, "-c", SHARED], env=two, text=True).split()
    if int(count) < 2:
        pytest.skip("this driver has one device")
    assert float(difference) < 1e-5
