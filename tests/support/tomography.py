"""References for tomography, from the rays' places in space: exact line integrals, and the projector as a matrix."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation

import voxelmill as vm

# Value, half-axes, centre and turn in degrees, within the unit circle.
HEAD = [
    (1, 0.7, 0.9, 0, 0, 0),
    (-0.7, 0.62, 0.82, 0, -0.02, 0),
    (0.4, 0.12, 0.3, 0.25, 0.1, 20),
    (-0.2, 0.2, 0.15, -0.25, -0.3, 50),
    (0.5, 0.06, 0.06, -0.2, 0.45, 0),
]
BALLS = [(-6, 4, -3, 6), (8, -5, 4, 5), (5, 10, -5, 4)]  # x, y, z and the radius
DISC = [(1, 0.6, 0.6, 0.2, -0.1, 0)]


def rays(geometry):
    """A point on each ray and its direction, both (views, rows, bins, xyz)."""
    count = getattr(geometry, "rows", 1)
    if isinstance(geometry, vm.VectorBeam):
        t, s = (
            np.indices((count, geometry.bins))[..., None] - np.reshape([count - 1, geometry.bins - 1], (2, 1, 1, 1)) / 2
        )
        cells = geometry.detector[:, None, None] + s * geometry.u[:, None, None] + t * geometry.v[:, None, None]
        if geometry.source is None:
            return cells, geometry.ray[:, None, None] + 0 * cells
        return geometry.source[:, None, None] + 0 * cells, cells - geometry.source[:, None, None]
    center = (geometry.bins - 1) / 2 if geometry.center is None else geometry.center
    center_row = (count - 1) / 2 if getattr(geometry, "center_row", None) is None else geometry.center_row
    v, u = (np.indices((count, geometry.bins)) - np.reshape([center_row, center], (2, 1, 1))) * geometry.bin_size
    zero = 0 * u
    if isinstance(geometry, vm.ParallelBeam):
        start, direction = (u, zero, zero), (zero, zero + 1, zero)
    else:
        tilt, distance = np.radians(getattr(geometry, "tilt_deg", 0)), geometry.source_axis + geometry.axis_detector
        start, direction = (zero, zero - geometry.source_axis, zero), (u * np.cos(tilt), distance + u * np.sin(tilt), v)
    cos, sin = (f(np.radians(geometry.angles_deg))[:, None, None] for f in (np.cos, np.sin))
    return [np.stack([x * cos - y * sin, x * sin + y * cos, z + 0 * cos], -1) for x, y, z in (start, direction)]


def ellipsoid_frame(points, ellipse, radius):
    _, a, b, _, _, turn = ellipse
    cos, sin = np.cos(np.radians(turn)), np.sin(np.radians(turn))
    x, y, z = np.moveaxis(points, -1, 0) / radius
    return np.stack([(x * cos + y * sin) / a, (y * cos - x * sin) / b, z / min(a, b)], -1)


def scan(ellipses, radius, geometry):
    """The exact sinogram of ellipses scaled by `radius`. For a cone they are ellipsoids."""
    start, direction = rays(geometry)
    direction = direction / np.linalg.norm(direction, axis=-1, keepdims=True)
    total = 0.0
    for ellipse in ellipses:
        p = ellipsoid_frame(start - radius * np.array([*ellipse[3:5], 0]), ellipse, radius)
        d = ellipsoid_frame(direction, ellipse, radius)
        square = (d * d).sum(-1)
        total += 2 * ellipse[0] * np.sqrt(np.maximum((p * d).sum(-1) ** 2 - square * ((p * p).sum(-1) - 1), 0)) / square
    return (total if hasattr(geometry, "rows") else total[:, 0]).astype(np.float32)


def ball_scan(balls, geometry):
    """The exact line integrals through balls of value 1."""
    start, direction = rays(geometry)
    direction = direction / np.linalg.norm(direction, axis=-1, keepdims=True)
    misses = [(np.cross(start - ball[:3], direction) ** 2).sum(-1) - ball[3] ** 2 for ball in balls]
    return np.float32(2 * np.sqrt(np.maximum(-np.array(misses), 0)).sum(0))


def ball_depth(balls, shape, pixel_size=1):
    """How far each voxel lies within the nearest ball."""
    z, y, x = (np.indices(shape) - (np.reshape(shape, (3, 1, 1, 1)) - 1) / 2) * pixel_size
    return np.max([r - np.sqrt((x - a) ** 2 + (-y - b) ** 2 + (z - c) ** 2) for a, b, c, r in balls], 0)


def picture(ellipses, radius, size, pixel_size=1):
    """The ellipses, averaged over 4×4 points in each pixel."""
    line = (np.arange(4 * size) - (4 * size - 1) / 2) / 4 * pixel_size
    points = np.stack(np.broadcast_arrays(line[None], -line[:, None], 0), -1)
    total = 0.0
    for ellipse in ellipses:
        inside = ellipsoid_frame(points - radius * np.array([*ellipse[3:5], 0]), ellipse, radius)
        total += ellipse[0] * ((inside**2).sum(-1) <= 1)
    return total.reshape(size, 4, size, 4).mean((1, 3))


def psnr(image, truth):
    return -10 * np.log10(np.mean((image - truth) ** 2))


def strip_weight(distance, strip, width):
    """How much of a strip lies within a cell of `width`, if their middles are `distance` apart. `strip` is in cells."""
    overlap = np.minimum(distance / width + strip / 2, 0.5) - np.maximum(distance / width - strip / 2, -0.5)
    return np.maximum(overlap, 0) / strip


def joseph_matrix(geometry, shape, pixel_size=1, spread=1):
    """Every weight of every ray, in double precision. `shape` is (y, x), or (z, y, x) for a cone."""
    if isinstance(geometry, vm.VectorBeam):
        return vector_matrix(geometry, shape, pixel_size, spread)
    start, direction = (array.reshape(-1, 1, 3) for array in rays(geometry))
    z, y, x = (
        axis.ravel() - (n - 1) / 2 for axis, n in zip(np.indices((1, *shape)[-3:]), (1, *shape)[-3:], strict=True)
    )
    offset = np.stack([x, -y, z], -1) * pixel_size - start
    major = np.abs(direction[..., :2]).max(-1)
    miss = (offset[..., 0] * direction[..., 1] - offset[..., 1] * direction[..., 0]) / major

    zoom = 1 + getattr(geometry, "axis_detector", 0) / getattr(geometry, "source_axis", 1)
    strip = np.clip(
        geometry.bin_size * np.cos(np.radians(getattr(geometry, "tilt_deg", 0))) / zoom / pixel_size, 0.25, 1
    )

    def hat(distance):
        return strip_weight(distance, strip, pixel_size * spread) / spread

    weights = hat(miss) * pixel_size * np.linalg.norm(direction, axis=-1) / major
    if len(shape) == 3:
        forward = -start[..., :2] / geometry.source_axis
        reached = (offset[..., :2] * forward).sum(-1) / (direction[..., :2] * forward).sum(-1)
        weights *= hat(offset[..., 2] - reached * direction[..., 2])
    return sparse.csr_array(weights)


def about_z(vector, angles_deg):
    return Rotation.from_euler("z", np.reshape(angles_deg, (-1, 1)), degrees=True).apply(vector)


def orbit(angles, rows, bins, distances=None, step=1, aside=0, heights=0, elevation=0, turn=(0, 0, 0)):
    """A vector beam about z. `turn` is the detector's about x, y and z, and `elevation` the whole beam's."""
    raised, lift = Rotation.from_euler("x", elevation, degrees=True), np.multiply.outer(heights, [0, 0, 1])
    u, v = (raised * Rotation.from_rotvec(turn, degrees=True)).apply([[step, 0, 0], [0, 0, step]])
    source_axis, axis_detector = distances or (0, 0)
    vectors = {"u": about_z(u, angles), "v": about_z(v, angles)}
    vectors["detector"] = about_z(raised.apply([aside, axis_detector, 0]), angles) + lift
    if distances is None:
        return vm.VectorBeam(rows=rows, bins=bins, ray=about_z(raised.apply([0, 1, 0]), angles), **vectors)
    source = about_z(raised.apply([0, -source_axis, 0]), angles) + lift
    return vm.VectorBeam(rows=rows, bins=bins, source=source, **vectors)


def vector_matrix(beam, shape, pixel_size=1, spread=1):
    """As joseph_matrix, for a vector beam."""
    start, direction = (array.reshape(-1, 1, 3) for array in rays(beam))
    z, y, x = (axis.ravel() - (n - 1) / 2 for axis, n in zip(np.indices(shape), shape, strict=True))
    offset = np.stack([x, -y, z], -1) * pixel_size - start
    normal = np.cross(beam.u, beam.v)
    if beam.source is None:
        ray = beam.ray / np.linalg.norm(beam.ray, axis=1, keepdims=True)
        steps = [np.cross(step, ray) for step in (beam.u, beam.v)]
    else:
        shrink = (normal * beam.source).sum(1) / (normal * (beam.source - beam.detector)).sum(1)
        steps = [step * shrink[:, None] for step in (beam.u, beam.v)]
    strip = np.clip(max(np.linalg.norm(step, axis=1).mean() for step in steps) / pixel_size, 0.25, 1)
    hat = partial(strip_weight, strip=strip, width=pixel_size * spread)

    level = np.abs([*beam.u[:, 2], *beam.v[:, :2].ravel(), *([] if beam.ray is None else beam.ray[:, 2])])
    is_upright = level.max() < 1e-9
    axis = np.abs(direction[..., : 2 if is_upright else 3]).argmax(-1)[..., None]
    major = np.take_along_axis(direction, axis, -1)
    miss = offset - direction * np.take_along_axis(offset, axis, -1) / major
    if is_upright:
        forward = np.repeat(normal, beam.rows * beam.bins, 0)[:, None]
        miss[..., 2] = offset[..., 2] - direction[..., 2] * (offset * forward).sum(-1) / (direction * forward).sum(-1)
    weights = np.where(np.arange(3) == axis, spread, hat(miss)).prod(-1) / spread**3
    return sparse.csr_array(weights * pixel_size * np.linalg.norm(direction, axis=-1) / np.abs(major[..., 0]))


def small_cases(views=7):
    """For each name: a geometry, the image's shape, its pixel size and the projector's spread."""
    angles = np.random.default_rng(5).uniform(-400, 400, views)
    near = {"source_axis": 30, "axis_detector": 12}
    return {
        "parallel": (vm.ParallelBeam(angles, 13, center=5.3), (9, 11), 1, 1),
        "fan": (vm.FanBeam(angles, 21, bin_size=0.7, center=10.8, tilt_deg=4, **near), (10, 7), 1.1, 1),
        "cone": (vm.ConeBeam(angles, 7, 11, bin_size=1.2, center=4.6, center_row=2.7, **near), (5, 6, 7), 1, 1),
        "oblique": (orbit(angles, 8, 11, (30, 12), 1.2, 0.4, elevation=35, turn=(3, 10, -4)), (5, 6, 7), 1, 1),
    }


def assert_near(result, exact, tolerance=1e-5):
    assert (result.dtype, result.shape) == (np.float32, exact.shape)
    np.testing.assert_allclose(result, exact, rtol=0, atol=tolerance * np.abs(exact).max())
