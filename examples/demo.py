"""Make a noisy, drifting stack from a real micrograph, then align and denoise it with the command: demo.py FOLDER."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from skimage import data

import voxelmill as vm

FRAMES, SIDE, PHOTONS = 32, 400, 25


def drifting_stack() -> tuple[Any, Any]:
    """Frames of the stained colon section that scikit-image ships, and the true matrix of each."""
    scene = vm.gray(data.immunohistochemistry().astype(np.float32)) / 255
    rng, centre = np.random.default_rng(0), np.full(2, (SIDE - 1) / 2)
    path = np.cumsum(rng.normal((0.6, -0.4, 0.001), (0.8, 0.8, 0.002), (FRAMES, 3)), axis=0)
    motions = np.array([np.eye(3)] * FRAMES)
    for motion, (dx, dy, angle) in zip(motions, path - path[0], strict=True):
        motion[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        motion[:2, 2] = centre + np.array([dx, dy]) - motion[:2, :2] @ centre
    into_scene = np.array([[1, 0, 56], [0, 1, 56], [0, 0, 1]]) @ np.linalg.inv(motions)
    clean = vm.warp(
        np.broadcast_to(scene, (FRAMES, *scene.shape)), into_scene, interpolation="spline", shape=(SIDE, SIDE)
    )
    return rng.poisson(PHOTONS * clean.clip(0)).astype(np.uint16), motions


def picture(panels: dict[str, Any]) -> Image.Image:
    side = min(min(panel.shape) for panel in panels.values())
    sheet = Image.new("L", (len(panels) * (side + 6) - 6, side + 30), 255)
    for index, (title, panel) in enumerate(panels.items()):
        gray = vm.rescale(panel[:side, :side], np.uint8, in_range=(0.15 * PHOTONS, PHOTONS))
        sheet.paste(Image.fromarray(gray), (index * (side + 6), 30))
        ImageDraw.Draw(sheet).text((index * (side + 6), 4), title, 0, ImageFont.load_default(18))
    return sheet


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    stack, motions = drifting_stack()
    vm.write(folder / "drift.tif", vm.Image(stack, "TYX"), overwrite=True)
    for line in (
        "voxelmill align drift.tif aligned.tif --canvas crop --transforms transforms.json --report report.html",
        "voxelmill denoise aligned.tif denoised.tif",
    ):
        print("$", line, flush=True)
        subprocess.run([*line.split(), "--overwrite"], cwd=folder, check=True)

    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * (SIDE - 1)
    errors = [
        np.linalg.norm(vm.transform_points(corners, found.matrix) - vm.transform_points(corners, true), axis=1).mean()
        for found, true in zip(vm.read_transforms(folder / "transforms.json"), motions, strict=True)
    ]
    denoised = vm.read(folder / "denoised.tif").data
    panels = {
        "Before: one frame": stack[0],
        "Before: mean of all": stack.mean(0),
        "After: one frame": denoised[0],
        "After: mean of all": denoised.mean(0),
    }
    picture(panels).save(folder / "before_after.png")
    print(f"The frames' corners are {np.mean(errors):.2f} px from the truth on average.")
    print(f"Look at {folder / 'before_after.png'} and {folder / 'report.html'}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "demo"))
