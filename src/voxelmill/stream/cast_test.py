import numpy as np
import pytest

import voxelmill as vm
from support.machine import command

TYPES = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float16", "float32", "float64"]


def exact_cast(values, dtype):
    if not np.issubdtype(dtype, np.integer):
        with np.errstate(over="ignore"):
            return values.astype(dtype)
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    return np.array([0 if v != v else round(min(max(v, low), high)) for v in values.tolist()], dtype)


@pytest.mark.parametrize(
    ("source", "target"),
    [*zip(TYPES, TYPES[3:] + TYPES[:3], strict=True), ("float32", "int16"), ("float64", "uint64"), ("int64", "uint64")],
)
def test_convert_rounds_and_saturates(device, source, target, tmp_path):
    edges = np.array([0, 0.5, 1.5, -2.5, 127.4, 255.5, -129, 32767.5, 65536, 2.0**31, -(2.0**40), 1e30, np.nan])
    values = exact_cast(edges, source)
    np.save(tmp_path / "in.npy", values)
    command("convert", tmp_path / "in.npy", tmp_path / "out.npy", "--dtype", target, "--clip", "--device", device)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), exact_cast(values, target), strict=True)


@pytest.mark.small
@pytest.mark.parametrize("dtype", ["int8", "uint32", "float16", "float64", ">u2"])
def test_other_types_pass_through_float32(device, dtype):
    image = np.arange(15).reshape(3, 5).astype(dtype)
    result = vm.gaussian(image, sigma=0, device=device)
    assert result.dtype == image.dtype.newbyteorder("=")
    assert np.array_equal(result, image)
