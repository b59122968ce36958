import re
import runpy
from pathlib import Path

import pytest

import voxelmill as vm
from support.machine import DEVICES
from support.tomography import small_cases

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
vmt = pytest.importorskip("voxelmill.torch")
PLACES = pytest.mark.parametrize("place", [name for name in DEVICES if name != "opencl"])
BEAMS = pytest.mark.parametrize("name", ["parallel", "fan", "cone", "oblique"])


def batch(name, place):
    """A geometry with its grid, and two scans of three or five slices."""
    beam, shape, pixel_size, _ = small_cases()[name]
    images = torch.rand((2, *(3, *shape)[-3:]), generator=torch.Generator().manual_seed(0)).to(place)
    return {"geometry": beam, "pixel_size": pixel_size}, images, vmt.project(images, beam, pixel_size=pixel_size)


def assert_slopes_match(function, *inputs, step, tolerance):
    """Central differences along random directions, for each input by itself."""
    torch.manual_seed(1)
    inputs = [tensor.clone().requires_grad_() for tensor in inputs]
    output = function(*inputs)
    weights = torch.randn_like(output)
    for i, gradient in enumerate(torch.autograd.grad(output, inputs, weights)):
        direction = torch.randn_like(gradient)
        with torch.no_grad():
            ahead, behind = (function(*inputs[:i], inputs[i] + h * direction, *inputs[i + 1 :]) for h in (step, -step))
        measured = ((ahead - behind).double() * weights).sum() / (2 * step)
        assert abs((gradient * direction).sum() - measured) < tolerance * gradient.norm()


@PLACES
@BEAMS
def test_linear_maps_match_finite_differences(name, place):
    scan, images, sinograms = batch(name, place)
    assert_slopes_match(lambda x: vmt.project(x, **scan), images, step=1, tolerance=1e-4)
    for function in (vmt.backproject, vmt.fbp):
        assert_slopes_match(
            lambda x, f=function: f(x, size=images.shape[1:], **scan), sinograms, step=8, tolerance=1e-4
        )


@PLACES
@BEAMS
@pytest.mark.parametrize(
    ("bounds", "step", "tolerance"), [({"nonnegative": False}, 1, 1e-4), ({"upper": 0.7}, 1e-4, 0.05)]
)
def test_sart_matches_finite_differences(name, place, bounds, step, tolerance):
    scan, images, sinograms = batch(name, place)

    def sweep(data, start):
        return vmt.sart(data, size=images.shape[1:], sweeps=1, relaxation=0.6, initial=start, **scan, **bounds)

    assert_slopes_match(sweep, sinograms, images.flip(-1), step=step, tolerance=tolerance)


@PLACES
@BEAMS
def test_a_batch_is_its_members(name, place):
    scan, images, sinograms = batch(name, place)
    volumes = vmt.sart(sinograms, size=images.shape[1:], initial=images.flip(0), **scan)
    assert volumes.device == images.device
    torch.testing.assert_close(sinograms[1], vm.project(images[1], **scan))
    torch.testing.assert_close(volumes[1], vm.sart(sinograms[1], size=images.shape[1:], initial=images[0], **scan))


@pytest.mark.skipif("cuda" not in DEVICES, reason="needs a CUDA card")
def test_both_passes_follow_the_caller_s_stream():
    scan, images, sinograms = batch("fan", "cuda")

    def slope(data):
        data = data.clone().requires_grad_()
        return torch.autograd.grad(vmt.sart(data, size=images.shape[1:], **scan).square().sum(), data)[0]

    expected = slope(sinograms)
    late = torch.zeros_like(sinograms)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        assert torch.equal(slope(late.copy_(sinograms)), expected)


def test_the_example_learns(capsys):
    runpy.run_path(str(Path(__file__).parents[4] / "examples/unrolled_sart.py"))["main"](40)
    before, after = map(float, re.findall(r"([\d.]+) dB", capsys.readouterr().out))
    assert after > before + 1
