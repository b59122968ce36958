"""cmake --install, and the package beside other libraries and in worker processes."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import voxelmill as vm
from support.machine import need_device
from support.samples import noise

BUILD = Path(vm.__file__).parents[2]


def call(*words):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.skipif(not (BUILD / "CMakeCache.txt").exists(), reason="the package is not that of a CMake build")
def test_an_outside_project_builds_against_the_installation(tmp_path):
    prefix, build = tmp_path / "prefix", tmp_path / "build"
    call("cmake", "--install", BUILD, "--prefix", prefix)
    included = {
        name for path in prefix.rglob("*.hpp") for name in re.findall(r'(?m)^#include [<"](.*)[>"]', path.read_text())
    }
    assert [name for name in included if not (name.isidentifier() or (prefix / "include" / name).exists())] == []
    call("cmake", "-S", Path(__file__).parent / "outside", "-B", build, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", build)
    data = noise((3, 37, 53), np.uint16)
    np.save(tmp_path / "in.npy", data)
    call(build / "outside", tmp_path / "in.npy", tmp_path / "out.h5")
    np.testing.assert_array_equal(vm.read(tmp_path / "out.h5").data, vm.gaussian(data.astype("f4"), sigma=2))
    assert "3x37x53" in call(prefix / "bin/voxelmill", "info", tmp_path / "out.h5")


@pytest.mark.parametrize("imports", ["voxelmill, h5py, cv2", "cv2, h5py, voxelmill"])
def test_imports_in_either_order_and_starts_no_driver(tmp_path, imports):
    script = f"""
import {imports}, numpy, sys
assert not any(name in open("/proc/self/maps").read() for name in ("libcuda.", "libnvrtc", "libOpenCL"))
data = numpy.arange(12, dtype="u2").reshape(3, 4)
voxelmill.write(sys.argv[1] + "/a.h5", data, compression="deflate")
cv2.imwrite(sys.argv[1] + "/a.tif", h5py.File(sys.argv[1] + "/a.h5")["data"][...])
assert (voxelmill.read(sys.argv[1] + "/a.tif").data == data).all()
"""
    call(sys.executable, "-c", script, tmp_path)


WORKERS = """
import multiprocessing, sys
import numpy as np, voxelmill as vm

def work(device):
    try:
        return vm.gaussian(vm.read(sys.argv[1]).data, sigma=3, device=device).sum()
    except vm.DeviceError as error:
        return error

if __name__ == "__main__":
    mine = work(sys.argv[3])
    with multiprocessing.get_context(sys.argv[2]).Pool(2) as pool:
        print([theirs == mine or theirs for theirs in pool.map_async(work, [sys.argv[3]] * 4).get(120)])
"""


@pytest.mark.parametrize(
    ("method", "name", "answer"), [("fork", "cpu", "True"), ("spawn", "cpu", "True"), ("fork", "opencl", "'spawn'")]
)
def test_workers(tmp_path, method, name, answer):
    need_device(name)
    vm.write(tmp_path / "a.h5", noise((4, 512, 512), np.uint16), compression="deflate")
    (tmp_path / "workers.py").write_text(WORKERS)
    assert call(sys.executable, tmp_path / "workers.py", tmp_path / "a.h5", method, name).count(answer) == 4


def test_the_wheels_launcher_finds_the_command_under_a_target(tmp_path):
    for folder in ("bin", "voxelmill.scripts"):
        (tmp_path / folder).mkdir()
    shutil.copy(Path(__file__).parents[1] / "tools/wheel_launcher.py", tmp_path / "bin/voxelmill")
    (tmp_path / "voxelmill.scripts/voxelmill").symlink_to(shutil.which("voxelmill"))
    assert vm.__version__ in call(sys.executable, "-I", tmp_path / "bin/voxelmill", "--version")
