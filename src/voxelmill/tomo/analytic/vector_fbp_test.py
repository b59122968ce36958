import dataclasses

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import voxelmill as vm
from support.samples import noise
from support.tomography import BALLS, assert_near, ball_depth, ball_scan, orbit

SHAPE, TURN, SPIRAL, FAR = (24, 40, 40), np.arange(72) * 5.0, np.arange(240) * 5.0, (150, 50)
RISE = SPIRAL / 360 * 16 - 26.5


def moved(beam, rotation=(0, 0, 0), shift=(0, 0, 0)):
    turn, vectors = Rotation.from_rotvec(rotation, degrees=True), {}
    for name in ("source", "ray", "detector", "u", "v"):
        if getattr(beam, name) is not None:
            vectors[name] = turn.apply(getattr(beam, name).copy()) + np.multiply(shift, name in ("source", "detector"))
    return dataclasses.replace(beam, **vectors)


def shaken(beam):
    jumps = np.random.default_rng(0).normal(0, 1, (2, len(beam.u), 3))
    return dataclasses.replace(beam, source=beam.source + jumps[0], detector=beam.detector + jumps[1])


SCANS = {
    "tilted detector": orbit(TURN, 40, 64, FAR, aside=3, turn=(6, 5, 8)),
    "detector on its side": orbit(TURN, 64, 40, FAR, turn=(0, 90, 0)),
    "offset detector": orbit(TURN, 40, 40, FAR, aside=12, turn=(0, 2, 0)),
    "short scan": orbit(TURN[:44], 40, 64, FAR, turn=(0, -3, 0)),
    "shaken": shaken(orbit(TURN, 44, 68, FAR)),
    "off the grid's middle": moved(orbit(TURN, 48, 72, FAR), shift=(3, -2, 2)),
    "about another axis": moved(orbit(TURN, 64, 64, FAR), (70, 20, 0)),
    "parallel": orbit(TURN[:36], 32, 48, aside=1.3, turn=(0, 4, 0)),
    "helix": orbit(SPIRAL, 20, 64, FAR, heights=RISE),
    "falling helix, turning back": orbit(-SPIRAL, 20, 64, FAR, aside=2, heights=-RISE, turn=(2, 3, 0)),
    "parallel helix": orbit(SPIRAL, 14, 48, heights=RISE),
}


@pytest.mark.parametrize("name", SCANS)
def test_balls_have_their_value_and_place(name):
    volume, depth = vm.fbp(ball_scan(BALLS, SCANS[name]), SCANS[name], size=SHAPE), ball_depth(BALLS, SHAPE)
    assert volume[depth > 1.5].mean() == pytest.approx(1, abs=0.015)
    assert np.abs(volume - np.clip(depth + 0.5, 0, 1))[depth > -4].mean() < 0.045


@pytest.mark.parametrize(("distances", "slant"), [(None, 0), ((400, 100), 0), ((400, 100), 60)])
def test_laminography_keeps_what_lies_outside_the_missing_cone(distances, slant):
    """In the middle of a ball, the frequencies within 30° of the axis carry 1 − cos 30° of its value."""
    beam = orbit(TURN, 72, 48, distances, elevation=30, turn=(slant, 0, 0))
    volume = vm.fbp(ball_scan([(3, -2, 1, 9)], beam), beam, size=(25, 41, 41))
    assert volume[13, 21:24, 22:25].mean() == pytest.approx(np.cos(np.radians(30)), abs=0.01)


@pytest.mark.parametrize("name", ["shaken", "falling helix, turning back"])
def test_any_device_and_memory_give_the_same(device, name):
    scan = ball_scan(BALLS, SCANS[name])
    whole = vm.fbp(scan, SCANS[name], size=SHAPE, mask=True, device="cpu")
    assert_near(vm.fbp(scan, SCANS[name], size=SHAPE, mask=True, device=device, memory="300K"), whole, 1e-4)


TINY = {
    "circle": orbit(TURN[::12], 5, 7, (30, 10), turn=(3, 8, 2)),
    "laminography": orbit(TURN[::12], 5, 7, elevation=40, turn=(0, 8, 0)),
    "helix": orbit(np.arange(14) * 40.0, 4, 7, (30, 10), heights=np.arange(14) * 0.2 - 1, turn=(0, 8, 0)),
}


@pytest.mark.small
@pytest.mark.parametrize("name", TINY)
def test_the_backward_pass_is_the_transpose(device, name):
    beam, gradient = TINY[name], noise((3, 4, 5))
    scan = noise((len(beam.u), beam.rows, beam.bins), seed=1)
    volume, back = (
        vm.fbp(scan, beam, size=gradient.shape, device=device),
        vm.fbp_backward(gradient, beam, device=device),
    )
    assert np.vdot(back, scan) == pytest.approx(np.vdot(volume, gradient), abs=1e-5 * float(np.abs(volume).sum()))


@pytest.mark.parametrize(
    ("method", "beam", "words"),
    [
        (vm.sirt, orbit(SPIRAL, 8, 64, FAR, heights=RISE), "pitch is 16 a turn.*unseen"),
        (vm.fbp, orbit(SPIRAL, 8, 64, FAR, heights=RISE), "pitch is 16 a turn.*unseen"),
        (vm.fbp, orbit(SPIRAL, 20, 40, FAR, aside=12, heights=RISE), "offset from the axis"),
        (
            vm.fbp,
            dataclasses.replace(SCANS["parallel"], ray=SCANS["parallel"].ray + noise((36, 3)) * [0, 0, 1]),
            "one axis",
        ),
    ],
)
def test_what_cannot_be_reconstructed_is_named(method, beam, words):
    with pytest.raises(vm.ArgumentError, match=words):
        method(np.zeros((len(beam.u), beam.rows, beam.bins), np.float32), beam, size=SHAPE)
