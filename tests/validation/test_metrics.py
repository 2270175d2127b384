import numpy as np
import pytest
from scipy.stats import pearsonr, spearmanr

from widemargin.validation.metrics import pearson, spearman


@pytest.mark.parametrize(("ours", "theirs"), [(pearson, pearsonr), (spearman, spearmanr)])
def test_a_weight_counts_as_repeats_in_a_correlation(rng, ours, theirs):
    truth, weights = rng.normal(size=40).round(1), rng.integers(0, 6, 40)
    predicted = truth + rng.normal(size=40)
    assert ours(truth, predicted) == pytest.approx(theirs(truth, predicted)[0])
    repeated = theirs(np.repeat(truth, weights), np.repeat(predicted, weights))[0]
    assert ours(truth, predicted, weights) == pytest.approx(repeated)
