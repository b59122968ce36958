"""Everything red is picked out by its hue, in a range that wraps through zero."""

import numpy as np
from common import Array, fruit, main

import voxelmill as vm


def select(rgb: Array, hues: tuple[float, float], least_saturation: float = 0.4, device: str = "auto") -> Array:
    """True where the hue, from 0 to 1, lies on the way up from the first of `hues` to the second."""
    hsv = vm.rgb_to_hsv(rgb, device=device)
    return np.asarray(vm.in_range(hsv, (hues[0], least_saturation, 0), (hues[1], 1, 1), color=True, device=device) != 0)


def picture(device: str, size: int = 300) -> Array:
    rgb = fruit(size)
    mask, grey = select(rgb, (0.96, 0.04), device=device)[..., None], vm.gray(rgb, device=device)[..., None]
    kept = vm.elementwise("mask > 0 ? rgb : grey", rgb=rgb, mask=mask, grey=grey, dtype=np.uint8, device=device)
    return np.hstack([rgb, np.repeat(mask * np.uint8(255), 3, axis=2), kept])


if __name__ == "__main__":
    main(picture)
