"""Every kernel runs on PoCL and under Oclgrind, and every variant that the tests built compiles with NVRTC."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import voxelmill as vm
from support.machine import lacking, need_device
from voxelmill import _native

pytestmark = pytest.mark.toolchain
ROOT = Path(__file__).parents[2]
SOURCES = ROOT / "src/voxelmill"
# A file that only CUDA runs is named NAME_cuda.kernel, and lists its variants in lines "// Variant: A=1 B=f32".
CUDA_ONLY = sorted(SOURCES.rglob("*_cuda.kernel"))
PORTABLE = sorted(set(SOURCES.rglob("*.kernel")) - set(CUDA_ONLY))
KERNELS = [
    name
    for path in PORTABLE
    for name in re.findall(r"^VM_KERNEL void (?:VM_BOUNDS\([^)]*\)\s+)?(\w+)\(", path.read_text(), re.MULTILINE)
]


def logged(variable):
    if variable not in os.environ:
        pytest.skip("needs the log of a whole run; use ./run test")
    need_device("opencl")
    return set(Path(os.environ[variable]).read_text().splitlines())


def test_kernel_names_are_unique():
    assert sorted(KERNELS) == sorted(set(KERNELS))


def test_the_tests_launched_every_kernel():
    assert set(KERNELS) - logged("VOXELMILL_LAUNCH_LOG") == set()


@pytest.mark.parametrize("arch", [75, 90])
def test_every_variant_compiles_for_cuda(arch):
    variants = logged("VOXELMILL_KERNEL_LOG")
    for path in CUDA_ONLY:
        own = re.findall(r"^// Variant:(.*)$", path.read_text(), re.MULTILINE) or [""]
        variants |= {f"{path.relative_to(SOURCES).with_suffix('')} {defines}" for defines in own}

    def compile_variant(line):
        name, *defines = line.split()
        return _native.compile_for_cuda(name, dict(define.split("=", 1) for define in defines), arch)

    try:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            assert all(size > 0 for size in pool.map(compile_variant, sorted(variants)))
    except vm.DeviceError as error:
        lacking(str(error))


def test_oclgrind_finds_no_race_or_overrun(tmp_path):
    folders = [Path("/usr/lib/oclgrind"), Path("/usr/local/lib"), Path(sys.base_prefix, "lib")]
    runtime = next((path for folder in folders for path in folder.glob("liboclgrind-rt.so")), None)
    if runtime is None:
        lacking("Oclgrind is not installed")
    settings = {name: value for name, value in os.environ.items() if not name.startswith(("VOXELMILL_", "PYTEST_"))}
    settings |= {
        "VOXELMILL_OPENCL": str(runtime),
        "VOXELMILL_TEST_DEVICES": "opencl",
        "VOXELMILL_LAUNCH_LOG": str(tmp_path / "launches"),
        "OCLGRIND_DATA_RACES": "1",
        "OCLGRIND_LOG": str(tmp_path / "faults"),
        "OCLGRIND_MAX_ERRORS": "5",
        "OCLGRIND_GLOBAL_MEM_SIZE": str(2**30),
    }
    words = [sys.executable, "-m", "pytest", "-q", "-m", "small", "-p", "no:cacheprovider"]
    done = subprocess.run(words, cwd=ROOT, env=settings, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-4000:]
    assert (tmp_path / "faults").read_text()[:4000] == ""
    assert set(KERNELS) - set((tmp_path / "launches").read_text().split()) == set()
