"""Hardware that is not here, through stand-in drivers. Each test has a process of its own."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support.machine import need_chosen_device

# Card 0 is integrated, and claims more multiprocessors than card 1. The functions that are not here do nothing.
CUDA = """
#include <stddef.h>
int cuDriverGetVersion(int* version) { *version = DRIVER; return 0; }
int cuDeviceGetCount(int* count) { *count = 2; return 0; }
int cuDeviceGet(int* card, int index) { *card = index; return 0; }
int cuDeviceTotalMem_v2(size_t* bytes, int card) { *bytes = 16ul << 30; return 0; }
int cuMemGetInfo_v2(size_t* unused, size_t* bytes) { *unused = 20 << 20; *bytes = 16ul << 30; return 0; }
int cuDeviceGetAttribute(int* value, int which, int card) {
  *value = which == 75 ? ARCH / 10 : which == 76 ? ARCH % 10 : which == 18 ? card == 0 : 1024 - card;
  return 0;
}
"""
NVRTC = """
int nvrtcVersion(int* major, int* minor) { *major = MAJOR; *minor = 99; return 0; }
int nvrtcGetNumSupportedArchs(int* count) { *count = 2; return 0; }
int nvrtcGetSupportedArchs(int* archs) { archs[0] = MAJOR == 12 ? 70 : 75; archs[1] = 90; return 0; }
"""
# The machine's own driver, on a card of which another program holds all but a little.
CROWDED_OPENCL = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
void* clCreateBuffer(void* context, long flags, size_t bytes, void* host, int* status) {
  void* (*create)(void*, long, size_t, void*, int*) = dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clCreateBuffer");
  return bytes > 300000 ? NULL : create(context, flags, bytes, host, status);
}
"""
BLUR = """
import numpy as np, voxelmill as vm
stack = np.random.default_rng(0).random((5, 400, 500), np.float32)
vm.Pipeline().then("gaussian").run(stack, "out.npy", device="opencl")
for result in (np.load("out.npy"), vm.gaussian(stack, device="opencl")):
    np.testing.assert_allclose(result, vm.gaussian(stack, device="cpu"), atol=1e-6)
"""
HERE = Path(__file__).parent


def build_library(path, source, idle=(), *flags):
    path.parent.mkdir(exist_ok=True)
    source += "".join(f"int {name}() {{ return 0; }}\n" for name in idle if f" {name}(" not in source)
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", path, *flags], input=source, text=True, check=True)


def on_stand_in_cards(folder, driver, arch, compilers, *words):
    functions = re.findall(r"X\((cu\w+),", (HERE / "cuda/driver.hpp").read_text())
    build_library(folder / "libcuda.so.1", CUDA, functions, f"-DDRIVER={driver}", f"-DARCH={arch}")
    names = re.findall(r'"(nvrtc\w+)"', (HERE / "cuda/compiler.cpp").read_text())
    for order, major in enumerate(compilers):
        idle = [name + ending for name in names for ending in ("", "Size")]
        build_library(folder / f"{order}/libnvrtc.so", NVRTC, idle, f"-DMAJOR={major}")
    settings = {
        "LD_LIBRARY_PATH": f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}",
        "VOXELMILL_NVRTC": f"{folder}/*/libnvrtc.so",
    }
    return subprocess.check_output(["voxelmill", *words], cwd=folder, env=os.environ | settings, text=True)


@pytest.mark.parametrize(
    ("driver", "arch", "compilers", "answer"),
    [
        (13000, 70, [13, 12], "NVRTC 12.99"),
        (13000, 90, [13, 12], "NVRTC 13.99"),
        (12040, 90, [13, 12], "NVRTC 12.99"),
        (13000, 70, [13], "voxelmill[cuda12]"),
    ],
)
def test_the_compiler_suits_both_driver_and_card(tmp_path, driver, arch, compilers, answer):
    assert answer in on_stand_in_cards(tmp_path, driver, arch, compilers, "devices")


def test_the_discrete_card_is_chosen_and_tiles_fit_its_free_memory(tmp_path):
    np.lib.format.open_memmap(tmp_path / "in.npy", "w+", "f4", (100, 1024, 1024))
    (tmp_path / "r.toml").write_text('[[step]]\nop = "bilateral"\nsigma_range = 1\n')
    words = ["run", "r.toml", "in.npy", "out.npy", "--dry-run", "--json", "--threads", "1"]
    plan = json.loads(on_stand_in_cards(tmp_path, 13000, 90, [13], *words))
    assert plan["device"] == "cuda:1"
    assert plan["memory_bytes"] < 20 << 20


def test_tiles_shrink_when_memory_runs_out(tmp_path):
    need_chosen_device("opencl")
    build_library(tmp_path / "crowded.so", CROWDED_OPENCL, (), "-Wl,--no-as-needed", "-l:libOpenCL.so.1")
    settings = {"VOXELMILL_OPENCL": str(tmp_path / "crowded.so")}
    subprocess.run([sys.executable, "-c", BLUR], cwd=tmp_path, env=os.environ | settings, check=True)
