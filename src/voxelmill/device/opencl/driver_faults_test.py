"""Faults of OpenCL drivers and loaders that must not reach a user. Each test has a process of its own."""

import os
import subprocess
import sys

import pytest

from support.machine import need_chosen_device

OVERLAPPING = '''
import numpy as np, voxelmill as vm
SOURCE = """VM_KERNEL void spin(VM_GLOBAL u32* out, int turns) {
  u32 state = 1;
  for (int i = 0; vm_global_x() == 0 && i < turns; ++i) state = state * state + 3;
  out[vm_global_x()] += state != 2;
}"""
kernels, queues = [vm.Kernel(SOURCE, device="opencl") for _ in range(2)], [vm.Queue("opencl") for _ in range(2)]
arrays = [vm.DeviceArray(np.zeros(64 * 20, np.uint32), "opencl") for _ in queues]
for groups in range(1, 21):
    kernels[groups % 2](arrays[groups % 2], 2_000_000, grid=64 * groups, group=64, queue=queues[groups % 2])
print(sum(int(array.numpy(queue).sum()) for array, queue in zip(arrays, queues)))
'''
CUTTING_LOADER = """
#include <stdlib.h>
#include <string.h>
int clGetPlatformIDs(unsigned most, void* platforms, unsigned* count) {
  *strchr(getenv("OCL_ICD_FILENAMES"), ':') = 0;
  return *count = 0;
}
"""


@pytest.fixture(autouse=True)
def _opencl():
    need_chosen_device("opencl")


def output_of(program, **settings):
    return subprocess.check_output([sys.executable, "-c", program], env=os.environ | settings, text=True).strip()


def test_launches_of_growing_size_on_two_queues():
    """Where they overlap, they abort PoCL 5."""
    assert int(output_of(OVERLAPPING)) == 64 * sum(range(21))


def test_a_child_process_gets_the_whole_list_of_drivers(tmp_path):
    loader = str(tmp_path / "loader.so")
    words = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", loader, "-Wl,--no-as-needed", "-l:libOpenCL.so.1"]
    subprocess.run(words, input=CUTTING_LOADER, text=True, check=True)
    program = "import os, voxelmill; voxelmill.devices(); os.system('echo $OCL_ICD_FILENAMES')"
    assert output_of(program, VOXELMILL_OPENCL=loader, OCL_ICD_FILENAMES="a.so:b.so") == "a.so:b.so"
