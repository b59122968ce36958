"""The results of operations that give more, or other, than an image. Each is made from the image and the report."""

import math
from typing import Any, NamedTuple

import numpy as np

from ._features import KEYPOINT, Keypoints
from ._mosaic import Mosaic, mosaic_from
from ._transforms import Alignment, Registration, alignment_from


class Statistics(NamedTuple):
    """Of an image's finite values; NaN if it has none."""

    finite_count: int
    minimum: float
    maximum: float
    mean: float
    percentiles: list[float]


def of_align(image: Any, report: dict[str, Any]) -> tuple[Any, Alignment]:
    return image, alignment_from(report["alignment"], report.get("fields"))


def of_register(_: None, report: dict[str, Any]) -> Registration:
    return alignment_from(report["alignment"], report.get("fields"))[0]


def of_stitch(image: Any, report: dict[str, Any]) -> tuple[Any, Mosaic]:
    return image, mosaic_from(report)


def of_sift(_: None, report: dict[str, Any]) -> Any:
    records = report["keypoints"]
    return records.view(KEYPOINT)[:, 0] if isinstance(records, np.ndarray) else Keypoints(records)


def of_statistics(_: None, report: dict[str, Any]) -> Statistics:
    values = [report["minimum"], report["maximum"], report["mean"], *report["percentiles"]]
    minimum, maximum, mean, *percentiles = (math.nan if value is None else value for value in values)
    return Statistics(report["count"], minimum, maximum, mean, percentiles)
