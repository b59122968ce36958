"""Whether verdicts and uncertainties are honest, over varied movies. VOXELMILL_MOVIES sets how many."""

import os

import numpy as np
import pytest

import voxelmill as vm
from support.movies import FAULTS, movie


@pytest.mark.filterwarnings("ignore::voxelmill.VoxelmillWarning")
def test_the_verdict_is_honest():
    wrong, within_twice, aligned = [], [], []
    for seed in range(int(os.environ.get("VOXELMILL_MOVIES", 2 * len(FAULTS)))):
        case = movie(seed)
        _, found = vm.align(case.frames, device="cpu", **case.options)
        for index, (frame, error) in enumerate(zip(found, case.errors(found), strict=True)):
            if frame.method == "reference":
                continue
            if case.can_be_aligned:
                aligned.append(frame.ok)
            if frame.ok:
                within_twice.append(error <= 2 * frame.uncertainty_px)
                if error > 4 * frame.uncertainty_px + 0.1:
                    wrong.append(f"{case.name}, frame {index}: {error:.2f} px off, {frame.uncertainty_px:.2f} claimed")
    print(f"{len(within_twice)} ok, {np.mean(within_twice):.1%} within twice; {np.mean(aligned):.1%} aligned")
    assert wrong == []
    assert np.mean(within_twice) >= 0.95
    assert np.mean(aligned) >= 0.98
