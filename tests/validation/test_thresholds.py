"""Thresholds beside scikit-learn's curves, and beside the best one for known distributions."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import precision_recall_curve

from widemargin.validation.thresholds import Scored


def scored(rng, n, share=0.3):
    is_positive = rng.random(n) < share
    return Scored(rng.normal(size=n) + 2 * is_positive, is_positive, np.ones(n))


def test_the_counts_are_scikit_learns(rng):
    rows = scored(rng, 200)
    rows = Scored(rows.scores.round(1), rows.is_positive, rng.uniform(0.5, 2, 200))
    found = precision_recall_curve(rows.is_positive, rows.scores, sample_weight=rows.weights)
    counts = rows.counts()
    np.testing.assert_allclose(counts.precision[::-1], found[0][:-1])
    np.testing.assert_allclose(counts.recall[::-1], found[1][:-1])
    np.testing.assert_allclose(counts.thresholds[::-1], found[2])


@pytest.mark.parametrize("miss", [0.2, 1, 5])
def test_the_least_costly_is_where_the_odds_equal_the_costs(rng, miss):
    best = 1 + np.log(0.7 / (0.3 * miss)) / 2
    assert scored(rng, 50_000).least_costly(np.array([[0, 1], [miss, 0]])) == pytest.approx(
        best, abs=0.08
    )


def test_classes_far_apart_are_parted_in_the_middle():
    rows = Scored(np.array([-1.01, -1, -0.99, 0.99, 1, 1.01]), np.arange(6) > 2, np.ones(6))
    assert abs(rows.least_costly(np.array([[0, 1], [5, 0]]))) < 0.05
    assert abs(rows.best_for_f1()) < 0.05


def test_the_recall_holds_for_new_rows_even_with_few_positives(rng):
    recalls = [norm.sf(scored(rng, 100).for_recall(0.9) - 2) for _ in range(500)]
    assert 0.9 <= np.mean(recalls) < 0.93


def test_precision(rng):
    rows = scored(rng, 500)
    precision, _, thresholds = precision_recall_curve(rows.is_positive, rows.scores)
    assert rows.for_precision(0.9) == (thresholds[np.argmax(precision >= 0.9)], 0.9)
    assert Scored(np.zeros(4), np.arange(4) == 0, np.ones(4)).for_precision(0.9) == (0, 0.25)
