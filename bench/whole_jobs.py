"""Time three whole jobs from file to file, beside dd writing and flushing as many bytes. Prints a Markdown table."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from job import micrograph
from scipy import ndimage

import voxelmill as vm


def drifting(folder: Path) -> list[Any]:
    rng = np.random.default_rng(0)
    scene = 10 * micrograph(2048) + 800 * ndimage.gaussian_filter(rng.normal(size=(2048, 2048)), 2) + 1000
    frames = [np.roll(scene + rng.normal(0, 30, scene.shape), (i, -i), (0, 1)).astype(np.uint16) for i in range(5)]
    stack = np.lib.format.open_memmap(folder / "in.npy", "w+", np.uint16, (500, 2048, 2048))
    stack.reshape(100, 5, 2048, 2048)[:] = frames
    return ["align"]


def scan(folder: Path) -> list[Any]:
    counts = 40000 * np.exp(-np.sqrt(np.maximum(1 - ((np.arange(2048) - 1023.5) / 900) ** 2, 0)))
    np.lib.format.open_memmap(folder / "in.npy", "w+", np.uint16, (1800, 512, 2048))[:] = counts.astype(np.uint16)
    np.save(folder / "flat.npy", np.full((512, 2048), 40000, np.uint16))
    return ["recon", "--flat", folder / "flat.npy", "--arc", 180, "--center", 1023.5]


def sheets(folder: Path) -> list[Any]:
    plane = np.random.default_rng(0).integers(0, 4000, (512, 2048), np.uint16)
    np.lib.format.open_memmap(folder / "in.npy", "w+", np.uint16, (3, 500, 512, 2048))[:] = plane
    return [
        "deskew",
        "--axes",
        "TZYX",
        "--angle-deg",
        31.8,
        "--pixel-size-um",
        0.104,
        "--step-um",
        0.4,
        "--skew",
        "x",
        "--no-rotate",
    ]


JOBS = {
    "align": ("align 500 frames of 2048² uint16", drifting),
    "recon": ("reconstruct 1,800 projections of 512x2048 uint16", scan),
    "deskew": ("deskew three volumes of 500x512x2048 uint16", sheets),
}


def seconds(words: list[Any], output: Path) -> tuple[float, int]:
    """The time of a command, and the bytes of its output, which is removed."""
    os.sync()
    start = time.perf_counter()
    subprocess.run([str(word) for word in words], check=True)
    taken, size = time.perf_counter() - start, output.stat().st_size
    output.unlink()
    return taken, size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(JOBS)}; all by default")
    parser.add_argument("--folder", default="/dev/shm", help="the storage to time, with 15 GB free")
    parser.add_argument("--device", default=vm.auto_device()[0])
    arguments = parser.parse_args()
    print("| Job | Output, GB | Ours, s | dd, s |\n|---|---|---|---|")
    for name, make in (JOBS[job] for job in arguments.jobs or JOBS):
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            source, target = Path(folder, "in.npy"), Path(folder, "out.tif")
            words = ["voxelmill", *make(Path(folder)), source, target, "--device", arguments.device, "--quiet"]
            # The first run compiles the kernels, and touches memory that a virtual machine may not have mapped yet.
            seconds(words, target)
            ours, size = seconds(words, target)
            writing = ["dd", "if=/dev/zero", f"of={target}", "bs=16M", f"count={size >> 24}", "conv=fsync"]
            floor, _ = seconds([*writing, "status=none"], target)
        print(f"| {name} | {size / 1e9:.1f} | {ours:.2f} | {floor:.2f} |", flush=True)


if __name__ == "__main__":
    main()
