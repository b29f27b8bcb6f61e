"""The best allowed source, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from active_env._compiled.argmax import best_allowed


@pytest.mark.parametrize("sources", [1, 3, 15, 16, 17, 32, 50])
def test_the_coin_picks_among_the_best_allowed(sources):
    rng = np.random.default_rng(sources)
    scores = rng.choice([-np.inf, -2, -1, -1 - 1e-6, 0, 1 - 1e-4, 1 - 1e-6, 1], (500, sources))
    scores[0, -1] = np.inf
    mask, coins = rng.random((500, sources + 1)) < rng.random((500, 1)), rng.random(500)
    expected = []
    for row, coin in zip(np.where(mask[:, :-1], scores, -np.inf), coins, strict=True):
        tied = np.flatnonzero(np.isclose(row, row.max(), rtol=1e-5, atol=0) & (row > -np.inf))
        expected.append([tied[int(coin * len(tied))]] * 2 if len(tied) else [0, sources])
    assert_array_equal(np.transpose(best_allowed(np.asfortranarray(scores), mask, coins)), expected)


@pytest.mark.parametrize("source", [0, 15, 16, 19])
def test_nan_is_refused_only_where_allowed(source):
    scores, mask = np.zeros((1, 20)), np.ones((1, 21), bool)
    scores[0, [source, 5]] = np.nan, 1
    with pytest.raises(ValueError, match="NaN"):
        best_allowed(scores, mask, np.zeros(1))
    mask[0, source] = False
    assert best_allowed(scores, mask, np.zeros(1))[1] == 5
