"""What stitching finds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(eq=False)
class Mosaic:
    """Where each tile lies, and whether that can be trusted.

    Attributes:
        positions_px: For each tile, where its first pixel lies in the mosaic: (y, x) or (z, y, x).
        ok: For each tile, whether overlaps tie it to the rest. Otherwise the stage and its neighbours placed it.
        reasons: Why each tile is not ok; empty if it is.
        uncertainty_px: The expected error of each position; NaN if nothing was measured.
        links: For each pair of neighbours: "first", "second", "verdict", "offset_px", "correlation", "residual_px".
        stage_correction: How the given positions were wrong, such as "X runs the other way"; empty if they were not.
        shading: An even field as the tiles would show it, for each channel; None if no shading was removed.
        dark: The camera's offset in each channel, if shading was removed.
    """

    positions_px: NDArray[np.float64]
    ok: NDArray[np.bool_]
    reasons: list[str]
    uncertainty_px: NDArray[np.float64]
    links: list[dict[str, Any]] = field(repr=False)
    stage_correction: str
    shading: Any = field(repr=False)
    dark: list[float] | None

    def options(self) -> dict[str, Any]:
        """The keywords with which `stitch` gives other tiles the same places and the same shading."""
        shading = "none" if self.shading is None else self.shading
        return {"positions_px": self.positions_px, "refine": False, "shading": shading, "dark": self.dark}


def mosaic_from(report: dict[str, Any]) -> Mosaic:
    tiles = report["tiles"]
    return Mosaic(
        np.array(report["positions_px"], float),
        np.array([tile["ok"] for tile in tiles]),
        [tile["reason"] for tile in tiles],
        np.array([tile["uncertainty_px"] for tile in tiles], float),
        report["links"],
        report["stage_correction"],
        report.get("shading"),
        report.get("dark"),
    )
