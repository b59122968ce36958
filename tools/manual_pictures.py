"""Make the manual's pictures from simulated samples: manual_pictures.py FOLDER SCREENSHOTS. ./run pictures runs it."""

import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

import voxelmill as vm
from support.mosaics import cut_tiles, stage_grid
from support.specimens import cells, drifting, noisy, write_scan

Panels = dict[str, Any]
"""Arrays or Images by their captions."""
HEIGHT, GAP, CAPTION = 300, 6, 28


def in_color(channels: Any) -> vm.Image:
    return vm.Image(np.asarray(channels), "CYX", channel_colors=["#ff40ff", "#20ff60"])


def denoising() -> Panels:
    counts = in_color(noisy(cells((300, 300)), 6))
    return {"6 photons at the brightest": counts, "denoise": vm.denoise(counts)}


def aligning() -> Panels:
    movie = vm.Image(noisy(drifting(cells((340, 340), 1), 40), 4), "TCYX")
    aligned, _ = vm.align(movie)
    before, after = (in_color(each.data.mean(0)[:, 20:-20, 20:-20]) for each in (movie, aligned))
    return {"The mean of a drifting movie": before, "The mean after align": after}


def stitching() -> Panels:
    side, step = 190, 158
    stage = stage_grid((3, 3), (step, step))
    places = stage + np.random.default_rng(0).uniform(2, 18, stage.shape)
    shading = 1 - 0.3 * ((2 * np.indices((side, side)) / side - 1) ** 2).sum(0)
    tiles = noisy(shading * cut_tiles(0.5 + cells((530, 530), 2).sum(0), places, (side, side)), 300)
    as_staged = {"refine": False, "blend": False, "shading": "none"}
    before, after = (vm.stitch(tiles, positions_px=stage, **options)[0] for options in (as_staged, {}))
    return {"Nine tiles, as the stage has them": before[18:488, 18:488], "stitch": after[18:488, 18:488]}


def tomography() -> Panels:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        # The scan has a dropped view on purpose.
        warnings.simplefilter("ignore", vm.VoxelmillWarning)
        write_scan(f"{folder}/scan.h5", bins=300, rows=48)
        scan = vm.read(f"{folder}/scan.h5")
        return {"A raw sinogram": scan.data[:, 24], "recon": vm.recon(scan, filter="hann").data[24]}


def lightsheet() -> Panels:
    """Hollow spheres, scanned at 30° and seen from the side."""
    plane, row, column = np.indices((150, 230, 12))
    along, height = 2 * plane - 40 + row * np.cos(np.pi / 6), row / 2
    centres = [(150, 55, 30), (215, 78, 24), (210, 28, 19), (268, 58, 27)]
    shells = sum(np.exp(-((np.hypot(np.hypot(along - y, height - z), column - 6) - r) ** 2) / 3) for y, z, r in centres)
    z, y, x = np.ogrid[-5:6, -6:7, -2:3]
    psf = np.exp(-(z**2) / 3 - y**2 / 8 - x**2 / 2)
    raw = vm.Image(noisy(ndimage.convolve(shells, psf / psf.sum()), 150), "ZYX", {"Z": 0.3, "Y": 0.15, "X": 0.15})
    upright, sharp = (vm.deskew(each, angle_deg=30).data[:, 150:345, 6] for each in (raw, vm.deconvolve(raw, psf)))
    return {"A raw scan, from the side": raw.data[:, :, 6], "deskew": upright, "deconvolve, then deskew": sharp}


def filters() -> Panels:
    frame = np.float32(noisy(0.3 + cells((220, 220), 3).sum(0), 60))
    smooth = vm.bilateral(frame, radius=4, sigma_range=14)
    return {
        "The input": frame,
        "median": vm.median(frame),
        "bilateral": smooth,
        "threshold": vm.threshold(smooth, level=42),
    }


def instruments() -> Panels:
    counts = noisy(cells((300, 300), 4), 200)
    return {"Channel 0": counts[0], "Channel 1": counts[1], "preview, in the file's colours": in_color(counts)}


def sheet_of(*rows: Panels) -> Image.Image:
    """Each panel is shown as `preview` shows it."""
    placed = []
    for number, panels in enumerate(rows):
        left, top = 0, number * (HEIGHT + CAPTION + GAP)
        for caption, panel in panels.items():
            picture = Image.fromarray(np.asarray(vm.preview(panel)))
            picture = picture.resize((picture.width * HEIGHT // picture.height, HEIGHT), Image.Resampling.LANCZOS)
            placed.append((left, top, caption, picture))
            left += picture.width + GAP
    width = max(left + picture.width for left, _, _, picture in placed)
    sheet = Image.new("RGB", (width, placed[-1][1] + CAPTION + HEIGHT), "white")
    for left, top, caption, picture in placed:
        sheet.paste(picture, (left, top + CAPTION))
        ImageDraw.Draw(sheet).text((left, top + 4), caption, "black", ImageFont.load_default(17))
    return sheet


def main(folder: Path, screenshots: Path) -> None:
    subjects = (denoising, aligning, stitching, tomography, lightsheet, filters, instruments)
    made = {subject.__name__: subject() for subject in subjects}
    pictures = {name: sheet_of(panels) for name, panels in made.items()}
    pictures["overview"] = sheet_of(made["denoising"] | made["aligning"], made["stitching"] | made["tomography"])
    pictures["report"] = Image.open(screenshots / "report_recon.png").crop((0, 0, 1150, 840))
    pictures["napari"] = Image.open(screenshots / "napari_preview.png")
    for name, picture in pictures.items():
        picture.convert("RGB").save(folder / f"{name}.jpg", quality=82, optimize=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
