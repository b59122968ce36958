"""Seeded test data, and how results are held against references."""

import numpy as np

NATIVE_TYPES = [np.uint8, np.uint16, np.int16, np.float32]


def noise(shape, dtype=np.float32, seed=0):
    """Uniform over an integer type's whole range, or over 0 to 1."""
    rng = np.random.default_rng(seed)
    if np.issubdtype(dtype, np.integer):
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return rng.random(shape).astype(dtype)


def assert_close(result, exact, dtype, tolerance=2e-6):
    """`result` is `exact` stored as `dtype`, up to `tolerance` of the largest value and to rounding."""
    assert (result.dtype, result.shape) == (np.dtype(dtype), exact.shape)
    allowed = tolerance * np.abs(exact).max(initial=0)
    if np.issubdtype(dtype, np.integer):
        exact, allowed = exact.clip(np.iinfo(dtype).min, np.iinfo(dtype).max), allowed + 0.5
        # Under 8, an average goes to either of its neighbours.
        is_neighbour = (np.abs(exact) < 8) & (np.abs(result - exact) < allowed + 0.5)
        exact = np.where(is_neighbour, result, exact)
    np.testing.assert_allclose(result.astype(float), exact, rtol=0, atol=allowed)
