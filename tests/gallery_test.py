"""Known answers for the gallery, and the same pictures on every backend."""

import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import distance
from skimage import color, draw

import voxelmill as vm
from support.samples import noise

ROOT = Path(__file__).parents[1]
GALLERY = ROOT / "examples/gallery"
# The size of each picture in the docs, and the share of its values that may be more than two levels from it.
PICTURES = {
    "mandelbrot": (160, 0.02),
    "voronoi": (160, 0),
    "circles": (160, 0),
    "halftone": (200, 0.001),
    "texture_array": (160, 0.001),
    "cubemap_prefilter": (128, 0.001),
    "molecule": (256, 0.001),
    "filtered_edge": (128, 0.001),
    "cloud": (80, 0.01),
    "color_mask": (160, 0.001),
}


def program(name):
    sys.path.insert(0, str(GALLERY))
    try:
        return importlib.import_module(name)
    finally:
        sys.path.remove(str(GALLERY))


@pytest.mark.parametrize("name", PICTURES)
def test_the_picture_in_the_docs(kernel_device, name):
    size, share = PICTURES[name]
    pixels = program("common").to_bytes(program(name).picture(kernel_device, size))
    assert (np.abs(pixels - vm.read(ROOT / f"docs/gallery/{name}.png").data.astype(int)) > 2).mean() <= share


@pytest.mark.parametrize("name", ["circles", "bilateral_sweep"])
def test_a_program_runs_with_no_input(kernel_device, tmp_path, name):
    words = [
        sys.executable,
        GALLERY / f"{name}.py",
        "out.png",
        "--device",
        kernel_device if name == "circles" else "cpu",
    ]
    subprocess.run(words, cwd=tmp_path, check=True, capture_output=True)
    assert vm.read(tmp_path / "out.png").data.std() > 20


def test_mandelbrot(kernel_device):
    module = program("mandelbrot")
    pixels = module.smooth(8, device=kernel_device)
    assert (pixels[4, 6].tolist(), pixels[4, 4].tolist()) == ([0, 15, 48], [0, 0, 0])
    steps = module.escape(np.float32, 8, 0j, 4, 16, None, kernel_device)[0]
    assert steps[4].tolist() == [-1, -1, -1, -1, -1, 5, 2, 2]
    inside = module.escape(np.float64, 16, 0j, 4, 1024, 0j, kernel_device)[0] < 0
    assert np.array_equal(inside, np.hypot(*np.indices((16, 16)) - 8) <= 4)


@pytest.mark.parametrize(("metric", "theirs"), [("L1", "cityblock"), ("L2", "euclidean"), ("Linf", "chebyshev")])
def test_voronoi(kernel_device, metric, theirs):
    sites = np.random.default_rng(0).integers(0, 37, (9, 2))
    table = distance.cdist(np.indices((37, 37))[::-1].reshape(2, -1).T, sites, theirs).reshape(37, 37, 9)
    owner, nearest = program("voronoi").cells(sites, 37, metric, kernel_device)
    assert np.array_equal(owner, table.argmin(2))
    np.testing.assert_allclose(nearest, table.min(2))


def test_circles(kernel_device):
    module = program("circles")
    circles = np.array([(20, 9, 7, (255, 0, 10, 255)), (3, 4, 2, (0, 255, 0, 51))], module.CIRCLE)
    exact = np.full((19, 33, 3), 128)
    exact[draw.disk((9, 20), 7)], exact[3:6, 2:5] = (255, 0, 10), (102, 153, 102)
    assert np.array_equal(module.paint(circles, 33, 19, kernel_device), exact)


def test_halftone(kernel_device):
    def mean(rgb, mono=False):
        flat = np.broadcast_to(np.array(rgb, np.uint8), (128, 128, 3))
        return program("halftone").halftone(flat, 23, mono=mono, device=kernel_device).mean((0, 1))

    assert mean((255, 255, 255)).min() > 0.99
    # Full dots leave the corners of their cells bare.
    assert 0.05 < mean((0, 0, 0)).max() < 0.08
    # A dot is a disc of radius √ink / 1.03 / 1.5 in its cell.
    ink = 1 - (np.sqrt(128 / 255) - 0.1) / 0.9
    grey = 1 - 0.95 * np.pi * ink / (1.03 * 1.5) ** 2
    assert mean((255, 128, 255)) == pytest.approx([1, grey, 1], abs=0.01)
    assert mean((128, 128, 128), mono=True) == pytest.approx([grey] * 3, abs=0.01)


def test_texture_array(kernel_device):
    layers = [noise((2, 4, 3), np.uint8), noise((4, 2, 3), np.uint8, 1)]
    # Seen from above, a tile is 8 pixels wide and shows its picture twice.
    pixels = program("texture_array").floor(layers, 16, tilt=0, samples=1, device=kernel_device)
    np.testing.assert_allclose(255 * pixels[:4, 16:24].mean(0), np.tile(layers[0].mean(0), (2, 1)), atol=1e-3)
    np.testing.assert_allclose(255 * pixels[:8, 24:28].mean(1), np.tile(layers[1].mean(1), (2, 1)), atol=1e-3)


def test_cubemap_prefilter(kernel_device):
    module = program("cubemap_prefilter")
    towards = module.directions(16)
    up = towards[..., 1] / np.linalg.norm(towards, axis=-1)
    faces = np.stack([np.full_like(up, 3), up, noise(up.shape)], axis=-1).astype(np.float32)
    mirror, matte = (one.download() for one in module.prefilter(faces, [0, 1], 1024, kernel_device))
    np.testing.assert_allclose(mirror, faces, atol=1e-4)
    # At roughness 1 the weight is the cosine, which scales a linear light by two thirds.
    np.testing.assert_allclose(matte[..., :2], faces[..., :2] * [1, 2 / 3], atol=0.01)


def test_molecule(kernel_device):
    module = program("molecule")
    atoms = module.read_atoms(
        "\ufeffHETATM    1  O   HOH A   1       4.000  -5.500   6.250  1.00  0.00           O\nEND"
    )
    assert atoms.tolist() == [[4, -5.5, 6.25, 1.52]]
    pixels = module.render(atoms, np.full((2048, 2048, 3), 0.8), 64, kernel_device)[..., 0]
    # From two radii away, a sphere's outline is 30° from its centre.
    inside = np.hypot(*(np.indices((64, 64)) + 0.5) / 32 - 1) < np.tan(np.radians(30))
    middle = np.hypot(*np.indices((64, 64)) - 31.5) < 1
    assert np.array_equal(pixels[~middle], np.where(inside, 102, 204)[~middle])


def test_filtered_edge(kernel_device):
    def column(radius, turn_deg=0):
        return program("filtered_edge").edge(16, 0, radius, turn_deg, device=kernel_device).download()[..., 0]

    assert column(4)[[3, 4, 6, 8, 10, 12], 5].tolist() == [255, 255, round(255 * 0.8045), 128, round(255 * 0.1955), 0]
    assert column(0)[:, 5].tolist() == [255] * 8 + [0] * 8
    assert np.abs(column(4, 90).T - column(4).astype(int)).max() <= 1


def test_cloud(kernel_device):
    cloud = program("cloud").Cloud(np.ones((4, 8, 3), np.float32), np.zeros((2, 2, 2)), (33, 33), kernel_device)
    # Beer and Lambert, through a ball 4 thick; then, with the view changed, through nothing.
    assert cloud.refine(20, scattering=0)[16, 16] == pytest.approx([np.exp(-1)] * 3, abs=0.02)
    assert cloud.refine(1, density=0) == pytest.approx(1)


def test_color_mask(kernel_device):
    rgb = noise((40, 50, 3), np.uint8)
    hue, saturation, _ = np.moveaxis(color.rgb2hsv(rgb), 2, 0)
    exact = ((hue >= 0.90013) | (hue <= 0.10013)) & (saturation >= 0.40013)
    assert np.array_equal(program("color_mask").select(rgb, (0.90013, 0.10013), 0.40013, kernel_device), exact)


def test_bilateral_sweep():
    image = np.zeros((25, 25), np.float32)
    image[12, 12] = 50
    results, times = program("bilateral_sweep").sweep(image, "cpu")
    assert results[0][12, 12] == pytest.approx(14.8631, abs=1e-3)
    assert len(times) == 10
    assert min(times) > 0
