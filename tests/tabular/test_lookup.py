import jax
import numpy as np
import pytest

from cra.tabular.lookup import Index


@pytest.mark.parametrize("columns", [1, 3])
def test_the_search_finds_what_comparing_with_every_row_would(columns):
    rng = np.random.default_rng(0)
    values = np.unique(rng.integers(-200, 200, (300, columns)), axis=0).astype(float)
    values = rng.permutation(np.vstack([values, values[:50] + 3e-3]))  # Some nearly coincide.
    index = Index.of(values)
    asked = values + index.rounding * rng.choice([0, 0.1, -0.9, 0.9, 3, -1e6], values.shape)
    gaps = (abs(asked[:, None] - values) / index.rounding).max(axis=-1)
    rows, known = jax.device_get(jax.jit(Index.find)(index, asked))
    assert index.span < 10
    np.testing.assert_array_equal(known, gaps.min(axis=1) <= 1)
    np.testing.assert_array_equal(rows[known], gaps.argmin(axis=1)[known])
