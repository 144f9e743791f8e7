import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from translateeval.core.statistics import (
    ALPHA,
    RankRange,
    holm,
    mean_score,
    mean_statistics,
    paired_test,
    rank_ranges,
    trials_for,
)

grades = st.lists(st.tuples(st.integers(0, 100), st.integers(0, 100)), min_size=1, max_size=30)


def means_test(baseline, candidate, clusters=None, **options):
    rows = mean_statistics(baseline), mean_statistics(candidate)
    return paired_test(*rows, mean_score, clusters, **options)


@pytest.mark.parametrize("samples", [1, 7, 5000])
@pytest.mark.parametrize("tolerance", [0, 0.3])
def test_a_run_against_its_own_copy_has_p_one(samples, tolerance):
    values = np.random.default_rng(1).random(samples)

    test = means_test(values, values.copy(), tolerance=tolerance)

    assert (test.p_value, test.p_worse) == (1, 1)


def test_three_losses_among_many_ties_give_the_sign_tests_p_value():
    baseline = np.full(400, 0.7)
    candidate = np.concatenate([[0.6, 0.5, 0.4], baseline[3:]])

    test = means_test(baseline, candidate)

    assert (test.p_value, test.p_worse) == pytest.approx((1 / 4, 1 / 8), abs=0.015)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(grades)
def test_neither_the_order_of_the_runs_nor_the_scale_changes_a_p_value(pairs):
    first, second = np.array(pairs).T

    test = means_test(first, second, trials=500)
    swapped = means_test(second / 10, first / 10, trials=500, higher_is_better=False)

    assert (test.p_value, test.p_worse) == (swapped.p_value, swapped.p_worse)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(grades, st.integers(1, 20))
def test_a_tolerance_acts_like_a_bonus_on_each_of_the_candidates_scores(pairs, tolerance):
    first, second = np.array(pairs).T

    tolerant = means_test(first, second, trials=500, tolerance=tolerance)

    assert tolerant.p_worse == means_test(first, second + tolerance, trials=500).p_worse


def test_a_sentence_repeated_in_every_language_counts_once():
    generator = np.random.default_rng(2)
    first, second = generator.random((2, 100))

    repeated = means_test(np.tile(first, 40), np.tile(second, 40), np.tile(np.arange(100), 40))

    assert repeated.p_value == means_test(first, second).p_value


@pytest.mark.parametrize("samples", [8, 60, 6000])
def test_equally_good_runs_with_tied_scores_differ_in_at_most_about_5_percent(samples):
    draws = np.random.default_rng(3).choice([7, 8, 8, 8, 9, 10], size=(400, 2, samples))

    alarms = [means_test(*pair, trials=199).p_value <= ALPHA for pair in draws]

    assert np.mean(alarms) <= 0.075


def test_p_values_are_fine_enough_to_find_one_loss_among_128_languages():
    values = np.random.default_rng(4).random(100)

    loss = means_test(values, values - 0.2, trials=trials_for(128))

    assert holm([loss.p_value] + [1.0] * 127)[0] < 0.005


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03, 0.005, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.025, 0.6])
    assert holm([0.9, 0.7]) == [1, 1]
    assert holm([]) == []


def test_runs_that_cannot_be_told_apart_share_their_places():
    values = np.random.default_rng(5).normal(50, 5, 200)
    runs = [mean_statistics(run) for run in (values, values + 9, values[::-1], values - 9)]

    assert rank_ranges(runs, mean_score) == [(2, 3), (1, 1), (2, 3), (4, 4)]
    assert rank_ranges(runs, mean_score, higher_is_better=False) == [(2, 3), (4, 4), (2, 3), (1, 1)]
    assert [str(RankRange(2, 3)), str(RankRange(1, 1))] == ["2–3", "1"]
