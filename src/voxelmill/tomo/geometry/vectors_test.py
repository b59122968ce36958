import dataclasses
import pickle

import numpy as np
import pytest

import voxelmill as vm
from support.samples import noise
from support.tomography import assert_near, orbit

ANGLES = np.arange(7) * 50.0 + 3
CONE = orbit(ANGLES, 9, 12, (40, 20), 1.2)


def test_vectors_of_a_circle_are_a_cone_beam():
    volume, beam = noise((6, 7, 8)), pickle.loads(pickle.dumps(CONE))
    assert_near(vm.project(volume, beam), vm.project(volume, vm.ConeBeam(ANGLES, 9, 12, 40, 20, 1.2)))
    assert vm.backproject(noise((7, 9, 12)), beam).shape == (7, 12, 12)


def test_astra_s_volumes_have_y_along_their_rows():
    """A point at ASTRA's (x, y, z) = (1, 0.5, −0.5) casts its shadow there, on rays along x and along y."""
    vectors = [[1, 0, 0, 0, 0, 0, 0, 0.5, 0, 0, 0, 0.5], [0, 1, 0, 0, 0, 0, 0.5, 0, 0, 0, 0, 0.5]]
    projections = {"type": "parallel3d_vec", "DetectorRowCount": 5, "DetectorColCount": 7, "Vectors": vectors}
    window = {
        "WindowMinX": 0.25,
        "WindowMaxX": 1.75,
        "WindowMinY": -0.75,
        "WindowMaxY": 0.75,
        "WindowMinZ": -0.75,
        "WindowMaxZ": 0.75,
    }
    grid, volume = {"GridColCount": 3, "GridRowCount": 3, "GridSliceCount": 3, "option": window}, np.zeros((3, 3, 3))
    volume[0, 2, 1] = 1
    sinogram = vm.project(volume, vm.VectorBeam.from_astra(projections, grid))
    assert np.argwhere(sinogram > 0.99).tolist() == [[0, 1, 4], [1, 1, 5]]


@pytest.mark.parametrize("step", [1.2, 4])
def test_astra_s_fan_is_a_fan_beam(step):
    angles, image = np.arange(0, 360, 9.0), noise((10, 11))
    beam, fan = orbit(angles, 1, 22, (40, 20), step), vm.FanBeam(angles, 22, 40, 20, step)
    vectors = np.hstack([beam.source[:, :2], beam.detector[:, :2], beam.u[:, :2]])
    converted = vm.VectorBeam.from_astra({"type": "fanflat_vec", "DetectorCount": 22, "Vectors": vectors})
    sinogram = vm.project(image, fan)
    assert_near(vm.project(image, converted), sinogram)
    for method in (vm.fbp, vm.sirt):
        assert_near(method(sinogram, converted, size=11), method(sinogram, fan, size=11), 1e-4)


def changed(**vectors):
    return dataclasses.replace(CONE, **vectors)


def in_view_two(vectors, value):
    return np.where(np.arange(7)[:, None] == 2, value, vectors)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: changed(ray=CONE.u), "one of source and ray"),
        (lambda: changed(source=None), "one of source and ray"),
        (lambda: changed(u=CONE.u[:5]), "u has 5 vectors, but detector has 7"),
        (lambda: changed(v=CONE.v.T), r"v has shape \(3, 7\)"),
        (lambda: changed(v=in_view_two(CONE.v, 0)), "v of view 2 is zero"),
        (lambda: changed(v=in_view_two(CONE.v, np.nan)), "v .*finite"),
        (lambda: changed(v=in_view_two(CONE.v, CONE.u)), "u and v of view 2 are parallel"),
        (lambda: changed(source=None, ray=CONE.u), "ray of view 0 lies in the detector's plane"),
        (lambda: changed(source=in_view_two(CONE.source, 0)), "source of view 2 .* inside the volume"),
        (lambda: vm.project(noise((4, 90, 90)), CONE), "source of view 0 is inside the volume"),
        (lambda: vm.sirt(noise((6, 9, 12)), CONE), "6 views, but there are 7 vectors"),
        (lambda: vm.VectorBeam.from_astra({"type": "cone"}), "geom_2vec"),
    ],
)
def test_bad_vectors_are_named(call, words):
    with pytest.raises(vm.ArgumentError, match=words):
        call()
