"""Train a small network that alternates sweeps of SART with learned corrections, on noisy scans of 15 views.

Usage: python examples/unrolled_sart.py [STEPS]. It needs PyTorch, and uses a CUDA card if there is one.
"""

import sys

import numpy as np
import torch
from torch import Tensor, nn

import voxelmill as vm
import voxelmill.torch as vmt

SIZE = 48
BEAM = vm.FanBeam(np.arange(15) * 24, 72, source_axis=120, axis_detector=60, bin_size=1.5)
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def random_scans(count: int) -> tuple[Tensor, Tensor]:
    """Images of five discs as (count, 1, y, x), and their noisy sinograms as (count, views, 1, bins)."""
    line = torch.linspace(-1, 1, SIZE, device=DEVICE)
    x, y, radius, value = torch.rand(4, count, 5, 1, 1, device=DEVICE)
    inside = torch.hypot(line - (x - 0.5), line[:, None] - (y - 0.5)) < 0.1 + 0.3 * radius
    images = (0.5 * value * inside).sum(1, keepdim=True)
    sinograms = vmt.project(images, BEAM)
    return images, sinograms + 0.5 * torch.randn_like(sinograms)


def correction() -> nn.Sequential:
    layers = nn.Conv2d(1, 16, 3, padding=1), nn.Conv2d(16, 16, 3, padding=1), nn.Conv2d(16, 1, 3, padding=1)
    # It starts as no correction at all, so the untrained network is plain SART.
    for parameter in layers[2].parameters():
        nn.init.zeros_(parameter)
    return nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])


def reconstruct(corrections: nn.ModuleList, sinograms: Tensor) -> Tensor:
    images = None
    for correct in corrections:
        images = vmt.sart(sinograms, BEAM, size=SIZE, sweeps=1, relaxation=0.5, initial=images)
        images = images + correct(images)
    assert images is not None
    return images


def main(steps: int) -> None:
    torch.manual_seed(0)
    corrections = nn.ModuleList(correction() for _ in range(3)).to(DEVICE)
    test_images, test_sinograms = random_scans(32)

    def report(name: str) -> None:
        with torch.no_grad():
            error = nn.functional.mse_loss(reconstruct(corrections, test_sinograms), test_images)
        print(f"{name}: {-10 * error.log10():.1f} dB")

    report("SART alone")
    optimiser = torch.optim.Adam(corrections.parameters(), 2e-3)
    for _ in range(steps):
        images, sinograms = random_scans(4)
        optimiser.zero_grad()
        nn.functional.mse_loss(reconstruct(corrections, sinograms), images).backward()
        optimiser.step()
    report(f"after {steps} steps")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
