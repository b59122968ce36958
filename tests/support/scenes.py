"""Synthetic scenes with detail at every scale, and frames of them under known motion."""

import numpy as np
from scipy import ndimage


def texture(shape, seed=0, finest=1.3):
    """Float32 from 0 to 1."""
    rng = np.random.default_rng(seed)
    total = sum(
        sigma * ndimage.gaussian_filter(rng.normal(size=shape), sigma) for sigma in finest * np.array([1, 2, 5])
    )
    return ((total - total.min()) / np.ptp(total)).astype(np.float32)


def motion(dx=0.0, dy=0.0, degrees=0.0, stretch=(1, 1), centre=(95.5, 79.5)):
    """A matrix that turns and stretches about `centre`, and then shifts."""
    c, s = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    matrix = np.eye(3)
    matrix[:2, :2] = np.array([[c, -s], [s, c]]) * stretch
    matrix[:2, 2] = np.add(centre, (dx, dy)) - matrix[:2, :2] @ centre
    return matrix


def moved(points, matrix):
    result = np.c_[points, np.ones(len(points))] @ np.transpose(matrix)
    return result[:, :2] / result[:, 2:]


def view(scene, matrix, shape=(160, 192)):
    """The middle of a scene, as the frame for which frame(M p) is the still view at p."""
    pixels = np.indices(shape)[::-1].reshape(2, -1).T
    x, y = (moved(pixels, np.linalg.inv(matrix)) + (np.subtract(scene.shape, shape) / 2)[::-1]).T
    return ndimage.map_coordinates(scene, [y, x], order=5, mode="mirror").reshape(shape).astype(np.float32)


def corner_error(found, true, shape=(160, 192)):
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * (np.array(shape[::-1]) - 1)
    return np.linalg.norm(moved(corners, found) - moved(corners, true), axis=1).mean()
