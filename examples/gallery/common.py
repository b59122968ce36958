"""What the gallery's programs share: their command line, and a sky to light things with."""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np

import voxelmill as vm

Array = np.ndarray[Any, Any]


def main(picture: Callable[[str], Array]) -> None:
    """Write `picture(device)`, which is uint8 or runs from 0 to 1, to the file that the command line names."""
    parser = argparse.ArgumentParser()
    parser.add_argument("out", help="the picture to write, such as out.png")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda[:n] or opencl[:n]")
    words = parser.parse_args()
    pixels = to_bytes(picture(words.device))
    vm.write(words.out, pixels, color=pixels.ndim == 3, overwrite=True)


def to_bytes(pixels: Array) -> Array:
    return pixels if pixels.dtype == np.uint8 else np.rint(255 * pixels.clip(0, 1)).astype(np.uint8)


def for_display(light: Array) -> Array:
    """Linear light of any brightness, as values from 0 to 1 for a screen."""
    return np.asarray((1 - np.exp(-1.2 * light)) ** (1 / 2.2))


def sky(direction: Array) -> Array:
    """The light from directions (..., 3), with y up: blue, a low sun, and a chequered ground."""
    unit = direction / np.linalg.norm(direction, axis=-1, keepdims=True)
    x, up, z = np.moveaxis(unit, -1, 0)[..., None]
    haze = np.array([0.9, 0.8, 0.7])
    above = haze + (np.array([0.05, 0.16, 0.55]) - haze) * np.abs(up) ** 0.4
    sun = np.exp(60 * (unit @ [[0.6], [0.48], [0.64]] - 1)) * [30, 24, 15]
    depth = 1 / np.maximum(-up, 1e-3)
    squares = np.where((np.floor(x * depth) + np.floor(z * depth)) % 2, [0.3, 0.2, 0.1], [0.04, 0.06, 0.03])
    below = haze + (squares - haze) * np.exp(-depth / 25)
    return np.asarray(np.where(up > 0, above + sun, below), np.float32)


def fruit(size: int) -> Array:
    """A picture of shaded balls in every hue on a grey cloth, as RGB bytes."""
    y, x = (np.indices((size, size)) + 0.5) / size
    pixels = np.repeat((0.55 + 0.3 * y)[..., None], 3, axis=2)
    for k in range(13):
        turn = 2 * np.pi * k / 12
        reach, radius = (0.36, 0.092) if k < 12 else (0, 0.22)
        u, v = (x - 0.5 - reach * np.sin(turn)) / radius, (y - 0.5 + reach * np.cos(turn)) / radius
        inside = u**2 + v**2 < 1
        lit = (0.75 * np.sqrt(np.abs(1 - u**2 - v**2)) - 0.4 * u - 0.52 * v).clip(0, 1)[inside, None]
        hue = (0.5 + np.cos(turn - 2 * np.pi * np.arange(3) / 3)).clip(0.05, 1)
        pixels[inside] = hue * (0.25 + 0.75 * lit) + 0.6 * lit**40
    return to_bytes(pixels)
