"""Raw scans of discs and balls, from their exact chords, and files that hold them."""

import h5py
import numpy as np
from scipy import ndimage

import voxelmill as vm
from support.tomography import rays

BINS, CENTER, BEAM = 96, 48.8, 20000
HALF_TURN, FULL_TURN = np.arange(150) * 1.2, np.arange(180) * 2.0
# x, y, radius and attenuation.
ROD = [(2, -1, 36, 0.012), (14, 9, 7, 0.012), (-16, 5, 5, -0.008), (3, -20, 4, 0.024), (-9, -9, 2.5, 0.024)]


def centred(length):
    return np.arange(length) - (length - 1) / 2


def chords(discs, angles=HALF_TURN, bins=BINS, center=CENTER):
    """A parallel sinogram. `center` may have a value for each view."""
    turn, u = np.radians(angles)[:, None], np.arange(bins) - np.reshape(center, (-1, 1))
    misses = (u - x * np.cos(turn) - y * np.sin(turn) for x, y, _, _ in discs)
    return sum(2 * mu * np.sqrt((r * r - miss**2).clip(0)) for miss, (_, _, r, mu) in zip(misses, discs, strict=True))


def drawn(discs, size=BINS):
    at = centred(size)
    return sum(mu * (r + 0.5 - np.hypot(at - x, at[:, None] + y)).clip(0, 1) for x, y, r, mu in discs)


def balls(count, *reach):
    """Rows of x, y, z and radius."""
    rng = np.random.default_rng(4)
    return np.column_stack([rng.uniform(-1, 1, (count, 3)) * reach, rng.uniform(2.5, 4, count)])


def ball_views(spheres, angles, rows, bins, source=1e6, lean_deg=0, bins_aside=0, rows_aside=0):
    """Balls of 0.03, on a detector through the axis. The image may be turned, and moved in each view."""
    u = centred(bins) - np.reshape(bins_aside, (-1, 1, 1))
    v = centred(rows)[:, None] - np.reshape(rows_aside, (-1, 1, 1))
    turned = (u + 1j * v) * np.exp(1j * np.radians(lean_deg))
    u, v, turn = turned.real, turned.imag, np.radians(angles)[:, None, None]
    total = np.zeros((len(angles), rows, bins))
    for x, y, z, r in spheres:
        across, depth = x * np.cos(turn) + y * np.sin(turn), source - x * np.sin(turn) + y * np.cos(turn)
        near = np.abs(v - z).min((0, 2)) < r + 3 + abs(z) * np.hypot(x, y) / source
        nu, nv = u[:, near], v[:, near]
        along = (across * nu + depth * source + z * nv) ** 2 / (nu**2 + source**2 + nv**2)
        total[:, near] += 0.06 * np.sqrt((r * r - (across**2 + depth**2 + z * z - along)).clip(0))
    return total


def ball_volume(spheres, shape):
    k, j, i = np.meshgrid(*map(centred, shape), indexing="ij", sparse=True)
    distances = (np.sqrt((i - x) ** 2 + (j + y) ** 2 + (k - z) ** 2) - r for x, y, z, r in spheres)
    return sum(0.03 * (0.5 - distance).clip(0, 1) for distance in distances)


def rod_views(discs, geometry):
    """Upright rods without ends, under any beam."""
    start, direction = rays(geometry)
    flat = np.hypot(direction[..., 0], direction[..., 1])
    total = 0
    for x, y, r, mu in discs:
        miss = ((x - start[..., 0]) * direction[..., 1] - (y - start[..., 1]) * direction[..., 0]) / flat
        total += 2 * mu * np.sqrt((r * r - miss**2).clip(0)) * np.linalg.norm(direction, axis=-1) / flat
    return total


def raw_scan(integrals, angles=HALF_TURN, beam=1.0, rows=4):
    """Noisy counts over a dark of 100, with flats and darks. `beam` may have a value for each view."""
    rng = np.random.default_rng(1)
    stack = np.repeat(integrals[:, None], rows, 1) if integrals.ndim == 2 else integrals
    frames = (10, *stack.shape[1:])
    views = rng.poisson(BEAM * np.reshape(beam, (-1, 1, 1)) * np.exp(-stack))
    scan = {
        "angles": np.array(angles, float),
        "flats": (rng.poisson(BEAM, frames) + 100).astype(np.uint16),
        "darks": rng.normal(100, 2, frames).round().astype(np.uint16),
    }
    return vm.Image((views + 100).astype(np.uint16), scan=scan)


def error(got, want, blur=0):
    """Relative. A blur of the difference within each slice takes out its noise."""
    difference = np.asarray(got) - np.asarray(want)
    if blur:
        difference = ndimage.gaussian_filter(difference, blur, axes=(-2, -1))
    return np.linalg.norm(difference) / np.linalg.norm(np.broadcast_to(want, got.shape))


def write_nxtomo(path, image, fields=None, detector="detector", **attributes):
    """Darks, flats and views. Each of `fields` is a value, or a value and its attributes."""
    stacks = [image.scan["darks"], image.scan["flats"], image.data]
    fields = {
        f"instrument/{detector}/data": np.concatenate(stacks),
        f"instrument/{detector}/image_key": np.repeat([2, 1, 0], [len(stack) for stack in stacks]),
        "sample/rotation_angle": for_all_frames(image.scan["angles"]),
    } | (fields or {})
    with h5py.File(path, "w") as file:
        file.create_group("entry").attrs.update(attributes)
        for name, field in fields.items():
            value, own = field if isinstance(field, tuple) else (field, {})
            file["entry"].create_dataset(name, data=value).attrs.update(own)
    return vm.open(path)


def for_all_frames(of_views, of_references=0):
    return np.r_[np.full(20, of_references), of_views]
