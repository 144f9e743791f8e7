import numpy as np
import pytest

from translateeval.core.statistics.agreement import (
    Correlation,
    correlate,
    pairwise_agreement,
    percentile_ranks,
)


def test_correlations_match_figures_worked_out_on_paper():
    found = correlate(np.array([1.0, 2, 3, 4]), np.array([1.0, 1, 3, 2]))

    assert found.pearson == pytest.approx(2.5 / np.sqrt(5 * 2.75))
    # Four pairs agree, one disagrees, and one is tied on the second side.
    assert found.kendall == pytest.approx(3 / np.sqrt(6 * 5))


def test_an_evaluator_that_never_varies_has_no_correlation():
    assert correlate(np.array([1.0, 2]), np.array([8.0, 8])) == Correlation(2, None, None)
    assert correlate(np.array([]), np.array([])) == Correlation(0, None, None)


def test_a_tie_between_runs_agrees_only_with_a_tie():
    assert pairwise_agreement(np.array([1, 2, 3]), np.array([0.3, 0.1 + 0.2, 5])) == (2, 3)
    assert pairwise_agreement(np.array([2, 2]), np.array([5, 5])) == (1, 1)
    assert pairwise_agreement(np.array([2]), np.array([5])) == (0, 0)


def test_tied_scores_share_the_middle_of_their_places():
    assert percentile_ranks(np.array([9, 1, 5, 5])).tolist() == [0.875, 0.125, 0.5, 0.5]
