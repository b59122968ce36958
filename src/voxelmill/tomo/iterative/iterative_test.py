import numpy as np
import pytest
from scipy import ndimage, optimize
from scipy.sparse.linalg import lsqr

import voxelmill as vm
from support.samples import noise
from support.tomography import DISC, HEAD, assert_near, joseph_matrix, picture, psnr, scan, small_cases

BEAMS = ["parallel", "fan", "cone", "oblique"]
METHODS = [(vm.sart, "sweeps"), (vm.sirt, "iterations"), (vm.cgls, "iterations"), (vm.tv, "iterations")]


def problem(name, views=7):
    beam, shape, pixel_size, _ = small_cases(views)[name]
    matrix = joseph_matrix(beam, shape, pixel_size)
    sinogram = (matrix @ noise(shape).ravel()).reshape((views, -1, beam.bins) if len(shape) == 3 else (views, -1))
    sinogram = (sinogram * (0.8 + 0.4 * noise(sinogram.shape, seed=1))).astype(np.float32)
    return matrix, sinogram, {"geometry": beam, "size": shape, "pixel_size": pixel_size}


def reciprocal(weights):
    return np.divide(1, weights, out=np.zeros_like(weights), where=weights > 2e-5)


def reference_sart(matrix, sinogram, image, subsets, relaxation, bounds):
    rays, image = np.arange(sinogram.size).reshape(len(sinogram), -1), image.ravel().astype(float)
    for views in subsets:
        part, data = matrix[rays[views].ravel()], sinogram[views].ravel()
        change = part.T @ ((data - part @ image) * reciprocal(part.sum(1))) * reciprocal(part.sum(0))
        image = np.clip(image + relaxation * change, *bounds)
    return image


@pytest.mark.parametrize("name", BEAMS)
@pytest.mark.parametrize("subsets", [[[3], [0], [6], [2], [5], [1], [4]], [[3, 0], [6, 2], [5, 1, 4]]])
def test_sart_follows_its_formula(device, name, subsets):
    matrix, sinogram, scan_options = problem(name)
    initial = noise(scan_options["size"], seed=2)
    options = {
        "order": np.concatenate(subsets),
        "subsets": len(subsets),
        "initial": initial,
        "lower": 0.2,
        "upper": 0.8,
    }
    image = vm.sart(sinogram, **scan_options, sweeps=2, relaxation=0.7, **options, device=device)
    assert_near(image.ravel(), reference_sart(matrix, sinogram, initial, 2 * subsets, 0.7, (0.2, 0.8)), 1e-4)


@pytest.mark.parametrize(("name", "views", "slices"), [("fan", 101, 1), ("parallel", 202, 5)])
@pytest.mark.parametrize("callback", [None, lambda *_: False])
def test_sart_of_many_small_updates(device, name, views, slices, callback):
    matrix, sinogram, scan_options = problem(name, views)
    order, gains = np.random.default_rng(0).permutation(views), np.arange(1, slices + 1, dtype=np.float32)
    options = {"order": order, "subsets": 101, "sweeps": 2, "relaxation": 0.1, "callback": callback}
    volume = vm.sart(sinogram[:, None] * gains[:, None], **scan_options, **options, device=device)
    subsets = 2 * list(order.reshape(101, -1))
    exact = reference_sart(matrix, sinogram, np.zeros(scan_options["size"]), subsets, 0.1, (0, np.inf))
    assert_near(volume.reshape(slices, -1), np.outer(gains, exact), 1e-4)


@pytest.mark.parametrize("name", BEAMS)
def test_sirt_follows_its_formula(device, name):
    matrix, sinogram, scan_options = problem(name)
    sinogram *= noise(sinogram.shape, seed=3) - 0.5
    image = vm.sirt(sinogram, **scan_options, iterations=5, nonnegative=False, device=device)
    exact = reference_sart(matrix, sinogram, 0 * image, 5 * [np.arange(7)], 1, (-np.inf, np.inf))
    assert exact.min() < 0
    assert_near(image.ravel(), exact, 1e-4)


@pytest.mark.small
@pytest.mark.parametrize("name", ["fan", "cone"])
def test_cgls_is_least_squares(device, name):
    matrix, sinogram, scan_options = problem(name, 2)
    initial = noise(scan_options["size"], seed=2)
    exact = lsqr(matrix, sinogram.ravel(), atol=0, btol=0, iter_lim=3, x0=initial.ravel())[0]
    assert_near(vm.cgls(sinogram, **scan_options, iterations=3, initial=initial, device=device).ravel(), exact, 1e-4)


def tv_objective(matrix, sinogram, shape, weight, rounding):
    lengths, data = matrix.sum(1), sinogram.ravel()
    rays, strength = reciprocal(lengths) / matrix.sum(0).max(), weight * np.linalg.norm(data) / np.linalg.norm(lengths)

    def value_and_slope(flat):
        image, misfit = flat.reshape(shape), matrix @ flat - data
        steps = [np.diff(image, axis=axis, append=image.take([-1], axis)) for axis in range(image.ndim)]
        size = np.sqrt(sum(step**2 for step in steps) + rounding**2)
        pull = -sum(np.diff(step / size, axis=axis, prepend=0) for axis, step in enumerate(steps))
        return rays @ misfit**2 / 2 + strength * size.sum(), matrix.T @ (rays * misfit) + strength * pull.ravel()

    return value_and_slope


@pytest.mark.parametrize("name", ["fan", "cone"])
def test_tv_reaches_the_minimum(device, name):
    matrix, sinogram, scan_options = problem(name)
    image = vm.tv(sinogram, **scan_options, iterations=200, weight=0.01, device=device)
    objective = tv_objective(matrix, sinogram, image.shape, 0.01, 1e-4)
    best = optimize.minimize(objective, np.zeros(image.size), jac=True, bounds=[(0, None)] * image.size, tol=1e-12)
    assert_near(image.ravel(), best.x, 0.005)


@pytest.mark.small
@pytest.mark.parametrize("name", ["fan", "cone"])
def test_a_small_tv_is_the_cpu_s(device, name):
    _, sinogram, scan_options = problem(name, 2)
    exact = vm.tv(sinogram, **scan_options, iterations=2, weight=0.05, device="cpu")
    assert_near(vm.tv(sinogram, **scan_options, iterations=2, weight=0.05, device=device), exact, 1e-4)


def test_tv_wins_on_few_views():
    beam, truth = vm.ParallelBeam(np.arange(15) * 12, 100), picture(HEAD, 45, 96)
    sinogram = scan(HEAD, 45, beam)
    assert psnr(vm.tv(sinogram, beam, size=96), truth) > psnr(vm.sart(sinogram, beam, size=96, sweeps=20), truth) + 2


@pytest.mark.parametrize("photons", [200, 20000])
def test_tv_s_weight_follows_the_noise(photons):
    beam, truth = vm.ParallelBeam(np.arange(30) * 6, 52), picture(HEAD, 23, 48)
    counts = np.random.default_rng(0).poisson(photons * np.exp(-scan(HEAD, 23, beam) / 24))
    sinogram = -24 * np.log(counts / photons)
    chosen, *others = (psnr(vm.tv(sinogram, beam, size=48, weight=w), truth) for w in (None, 0.003, 0.01, 0.03, 0.1))
    assert chosen > max(others) - 1


@pytest.mark.parametrize("method", [vm.sart, vm.sirt, vm.cgls, vm.tv, vm.gridrec])
@pytest.mark.parametrize("unit", [1e-9, 1e3])
def test_a_unit_disc_is_one_in_any_unit(method, unit):
    beam = vm.ParallelBeam(np.arange(60) * 3, 64, unit)
    image = method(scan(DISC, 30 * unit, beam), beam, pixel_size=unit)
    assert image[ndimage.binary_erosion(picture(DISC, 30, 64) == 1, iterations=3)].mean() == pytest.approx(1, abs=0.004)


@pytest.mark.parametrize(("method", "count"), METHODS)
def test_slices_are_separate_problems(device, method, count):
    beam = vm.ParallelBeam(np.arange(12) * 15, 24)
    sinogram = vm.project(noise((13, 20, 20)) * np.arange(13)[:, None, None], beam)
    options = {count: 3, "size": 20, "device": device}
    whole = method(sinogram, beam, **options)
    assert not whole[0].any()
    assert_near(whole[6], method(sinogram[:, 6], beam, **options), 1e-4)
    assert np.array_equal(method(sinogram, beam, **options, memory="120K"), whole)


@pytest.mark.parametrize(("method", "count"), METHODS)
def test_residuals_are_reported_and_stop_the_method(device, method, count):
    matrix, sinogram, options = problem("fan")
    options, residuals = options | {"device": device}, {}
    image = method(sinogram, **options, **{count: 9}, callback=lambda i, value: residuals.update({i: value}) or i == 3)
    assert list(residuals) == [1, 2, 3]
    assert residuals[3] == pytest.approx(
        np.linalg.norm(matrix @ image.ravel() - sinogram.ravel()) / np.linalg.norm(sinogram), 1e-4
    )
    assert_near(image, method(sinogram, **options, **{count: 3}))
    best = min(residuals, key=residuals.get)
    assert_near(
        method(sinogram, **options, tolerance=residuals[best] * 1.0001), method(sinogram, **options, **{count: best})
    )


def test_an_error_in_the_callback_reaches_the_caller():
    _, sinogram, options = problem("fan")
    with pytest.raises(ZeroDivisionError):
        vm.sirt(sinogram, **options, callback=lambda i, residual: 1 / 0)


def test_the_bounds_do_not_hide_nan(device):
    _, sinogram, options = problem("fan")
    sinogram[3, 10] = np.nan
    assert np.isnan(vm.sart(sinogram, **options, device=device)).any()


def check_gradients(device, name, views, subsets):
    matrix, sinogram, scan_options = problem(name, views)
    initial, gradient = noise(scan_options["size"], seed=2), noise(scan_options["size"], seed=3) - 0.5
    options = {"sweeps": 2, "relaxation": 0.8, "order": np.concatenate(subsets), "subsets": len(subsets)}
    options |= {"lower": 0.3, "upper": 0.7, "initial": initial, "device": device}
    image, backward = vm.sart_vjp(sinogram, **scan_options, **options)
    assert np.array_equal(image, vm.sart(sinogram, **scan_options, **options))
    assert 0.05 < np.isin(image, np.float32([0.3, 0.7])).mean() < 0.8

    def loss(data, start):
        return gradient.ravel() @ reference_sart(matrix, data, start, 2 * subsets, 0.8, np.float32([0.3, 0.7]))

    of_sinogram, of_initial = backward(gradient)
    for seed in range(3):
        along_data, along_start = 1e-7 * noise(sinogram.shape, float, seed), 1e-7 * noise(initial.shape, float, seed)
        here = loss(sinogram, initial)
        assert np.vdot(of_sinogram, along_data) == pytest.approx(loss(sinogram + along_data, initial) - here, abs=1e-11)
        assert np.vdot(of_initial, along_start) == pytest.approx(
            loss(sinogram, initial + along_start) - here, abs=1e-11
        )


@pytest.mark.parametrize("name", BEAMS)
def test_gradients_match_finite_differences(device, name):
    check_gradients(device, name, 7, [[3], [0], [6], [2], [5], [1], [4]])


@pytest.mark.small
def test_gradients_through_subsets(device):
    check_gradients(device, "fan", 3, [[2], [0, 1]])


def test_gradients_of_a_stack_are_those_of_its_slices(device):
    beam, sinogram, gradient = small_cases()["fan"][0], 5 * noise((7, 5, 21)), noise((5, 9, 9))
    of_sinogram, of_initial = vm.sart_vjp(sinogram, beam, size=9, device=device)[1](gradient)
    for row in range(5):
        one_sinogram, one_initial = vm.sart_vjp(sinogram[:, row], beam, size=9, device="cpu")[1](gradient[row])
        assert_near(of_sinogram[:, row], one_sinogram, 1e-4)
        assert_near(of_initial[row], one_initial, 1e-4)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"order": [0, 1]}, "2 entries"),
        ({"order": [0, 1, 2, 3, 4, 5, 5]}, "view 5 twice"),
        ({"order": [0, 1, 2, 3, 4, 5, 7]}, "view 7"),
        ({"subsets": 8}, "only 7 views"),
        ({"upper": -1}, "below the lower bound"),
        ({"relaxation": 0}, "relaxation"),
        ({"initial": np.zeros((3, 3))}, "initial"),
        ({"callback": 3}, "callback"),
    ],
)
def test_bad_options_are_named(options, words):
    _, sinogram, scan_options = problem("fan")
    with pytest.raises(vm.ArgumentError, match=words):
        vm.sart(sinogram, **scan_options, **options)
