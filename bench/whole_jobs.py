"""Time three whole jobs from file to file, beside the time of each stage when run alone. Prints a Markdown table."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from job import micrograph
from scipy import ndimage

import voxelmill as vm

TRANSFERS = ("upload", "download")
# These are timed within "warp", which asks for each frame's transform.
NESTED = ("sift", "match", "register")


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
    np.lib.format.open_memmap(folder / "in.npy", "w+", np.uint16, (10, 500, 512, 2048))[:] = plane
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
    "deskew": ("deskew ten volumes of 500x512x2048 uint16", sheets),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(JOBS)}; all by default")
    parser.add_argument("--folder", default="/dev/shm", help="RAM-backed storage with 30 GB free")
    parser.add_argument("--device", default=vm.auto_device()[0])
    arguments = parser.parse_args()
    print("| Job | Whole, s | Read | Transfer | Compute | Write | Whole / slowest |\n|---|---|---|---|---|---|---|")
    for name, make in (JOBS[job] for job in arguments.jobs or JOBS):
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            target = Path(folder, "out.tif")
            words = [*make(Path(folder)), Path(folder, "in.npy"), target, "--device", arguments.device, "--json"]
            runs = []
            # The first run compiles the kernels, and touches memory that a virtual machine may not have mapped yet.
            for extra in ([], ["--profile"], []):
                runs.append(json.loads(subprocess.check_output(["voxelmill", *map(str, words), *extra])))
                target.unlink()
        stages = {row["name"]: row["seconds"] for row in runs[1]["profile"] if row["kind"] == "stage"}
        read, write, transfer = stages.pop("read"), stages.pop("write"), sum(stages.pop(key, 0) for key in TRANSFERS)
        times = [
            runs[2]["seconds"],
            read,
            transfer,
            sum(time for key, time in stages.items() if key not in NESTED),
            write,
        ]
        print(
            f"| {name} | {' | '.join(f'{time:.2f}' for time in times)} | {times[0] / max(times[1:]):.2f} |", flush=True
        )


if __name__ == "__main__":
    main()
