"""An a-contrario filter of matches under an affine map, after Moisan and Stival (2004)."""

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]
_SAMPLES = 600


def meaningful_matches(start: Points, end: Points, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """The matches of the set least likely to arise by chance; none if one such set is expected anyway.

    For the k matches that lie within e of the map through three of them, the number of false alarms is
    (n - 3) C(n, k) C(k, 3) (π e² / area)^(k - 3). So there is no threshold to choose.
    """
    # Keypoints with several directions repeat a match, which is no new evidence.
    places, original = np.unique(np.c_[start, end], axis=0, return_inverse=True)
    count, source, target = len(places), np.c_[places[:, :2], np.ones(len(places))], places[:, 2:]
    kept = np.zeros(count, bool)
    if count <= 3:
        return np.asarray(kept[original.ravel()])
    log_factorial = np.r_[0, np.cumsum(np.log(np.arange(1, count + 1)))]
    sizes = np.arange(4, count + 1)
    log_tests = np.log((count - 3) / 6) + log_factorial[count] - log_factorial[count - sizes] - log_factorial[sizes - 3]
    rng, least = np.random.default_rng(0), 0.0
    for drawn in range(_SAMPLES):
        # The last tenth of the samples come from the best set so far.
        sample = rng.choice(np.flatnonzero(kept) if drawn >= 0.9 * _SAMPLES and kept.any() else count, 3, replace=False)
        if abs(np.linalg.det(source[sample])) < 1:
            continue
        transform = np.linalg.solve(source[sample], target[sample])
        if not 0.01 < np.linalg.det(transform[:2]) < 100:
            continue
        # No keypoint is placed better than a twentieth of a pixel.
        squared = np.maximum(((source @ transform - target) ** 2).sum(1), 0.05**2)
        ordered = np.sort(squared)[3:]
        log_alarms = log_tests + (sizes - 3) * np.log(np.pi * ordered / (shape[0] * shape[1]))
        if log_alarms.min() < least:
            least, kept = float(log_alarms.min()), squared <= ordered[log_alarms.argmin()]
    return np.asarray(kept[original.ravel()])
