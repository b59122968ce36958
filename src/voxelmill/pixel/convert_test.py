import numpy as np
import pytest

import voxelmill as vm
from support.samples import noise

FAINT = 0.01 * noise((6, 40, 300))


@pytest.mark.parametrize(
    ("values", "dtype", "cause"),
    [
        (np.uint16([3, 256]), "uint8", "256, which uint8 would clip"),
        (np.float32([-0.6, 100]), "uint16", "-0.6, which uint16 would clip"),
        (np.float32([100, np.nan]), "uint16", "NaN"),
        (np.float32([np.inf, 1, 7e4]), "float16", "70000, which float16 would clip"),
        (np.float32([0.01, 0.02]), "uint16", "a few levels"),
        (np.float32([0.3, 0.3]), "uint8", "a few levels"),
        (np.float32([1e-9, 3e-9]), "float16", "a few levels"),
        (np.float64([1e9 + 0.25, 1e9 + 9]), "float32", "a few levels"),
    ],
)
def test_ruin_is_refused_unless_asked_for(device, values, dtype, cause):
    image = np.full(5003, values[0])
    image[-len(values) :] = values
    for turned in (image, np.roll(image, 999)):
        with pytest.raises(vm.ArgumentError, match=f"{cause}.*rescale.*--clip"):
            vm.convert(turned, dtype=dtype, device=device)
    assert vm.convert(image, dtype=dtype, clip=True, device=device).dtype == dtype


@pytest.mark.small
@pytest.mark.parametrize("values", [[0, 1, 1], [-0.4, 17.2, 255.4], [200.3, 200.3]])
def test_masks_and_plain_rounding_pass(device, values):
    assert vm.convert(np.float32(values), dtype="uint8", device=device).tolist() == np.round(values).tolist()


def test_the_whole_image_decides_and_not_a_tile(tmp_path):
    pipeline = vm.Pipeline().then("convert", dtype="uint8")
    np.save(tmp_path / "faint.npy", FAINT)
    with pytest.raises(vm.ArgumentError, match="a few levels"):
        pipeline.open(tmp_path / "faint.npy")[2]
    with pytest.raises(vm.ArgumentError, match="a few levels"):
        pipeline.run(tmp_path / "faint.npy", tmp_path / "out.npy", memory="200K")
    assert not (tmp_path / "out.npy").exists()
    bright = FAINT * np.float32([1, 2e4, 1, 1, 1, 1])[:, None, None]
    np.testing.assert_array_equal(pipeline(bright, memory="200K"), bright.round())
