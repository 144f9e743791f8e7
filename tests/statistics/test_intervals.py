import numpy as np
import pytest
from scipy import stats

from translateeval.core.statistics import (
    cluster_ids,
    difference_interval,
    interval,
    macro_mean_interval,
    mean_score,
    mean_statistics,
    rate_interval,
)


def width(bounds):
    return bounds.high - bounds.low


@pytest.mark.parametrize("samples", [500, 50_000])
def test_the_interval_of_a_mean_is_close_to_students(samples):
    values = np.random.default_rng(1).normal(50, 10, samples)
    low, high = stats.ttest_1samp(values, 0).confidence_interval()

    found = interval(mean_statistics(values), mean_score)

    assert found == pytest.approx((low, high), abs=0.08 * (high - low))


def test_the_same_input_gives_the_same_interval():
    rows = mean_statistics(np.random.default_rng(2).random(5000))

    assert interval(rows, mean_score) == interval(rows.copy(), mean_score)


@pytest.mark.parametrize(("samples", "least"), [(12, 0.88), (30, 0.92), (200, 0.93)])
def test_intervals_of_skewed_judge_scores_cover_the_true_mean(samples, least):
    generator = np.random.default_rng(3)
    grades, shares = np.array([2, 5, 7, 8, 9, 10]), np.array([0.05, 0.1, 0.2, 0.3, 0.25, 0.1])
    draws = generator.choice(grades, p=shares, size=(600, samples))

    found = [interval(mean_statistics(values), mean_score) for values in draws]

    assert least <= np.mean([low <= grades @ shares <= high for low, high in found]) <= 0.98


def test_repeating_each_sentence_in_forty_languages_does_not_narrow_an_interval():
    values = np.random.default_rng(4).random(200)
    repeated, clusters = np.tile(values, 40), np.tile(np.arange(200), 40)

    once = interval(mean_statistics(values), mean_score)

    assert interval(mean_statistics(repeated), mean_score, clusters) == pytest.approx(once)
    assert rate_interval(repeated > 0.3, clusters) == pytest.approx(rate_interval(values > 0.3))


@pytest.mark.parametrize(("passed", "total"), [(0, 20), (20, 20), (2, 7), (700, 1000)])
def test_a_pass_rate_of_independent_samples_has_wilsons_interval(passed, total):
    expected = stats.binomtest(passed, total).proportion_ci(method="wilson")

    assert rate_interval(np.arange(total) < passed) == pytest.approx(tuple(expected))


def test_a_macro_mean_weighs_a_small_language_like_a_large_one():
    generator = np.random.default_rng(5)
    values = np.concatenate([generator.normal(20, 1, 1000), generator.normal(80, 1, 100)])
    languages = np.repeat([0, 1], [1000, 100])

    found = macro_mean_interval(values, languages)

    assert found.low < (values[:1000].mean() + values[1000:].mean()) / 2 < found.high
    assert width(found) == pytest.approx(2 * 1.96 * np.sqrt(1 / 1000 + 1 / 100) / 2, rel=0.15)


def test_a_macro_pass_rate_is_centred_on_the_mean_of_the_languages():
    passed = np.concatenate([np.arange(1000) < 900, np.arange(100) < 10])

    found = rate_interval(passed, languages=np.repeat([0, 1], [1000, 100]))

    assert (found.low + found.high) / 2 == pytest.approx(0.5)


def test_a_steady_gain_has_a_narrow_interval_however_much_the_sentences_vary():
    values = np.random.default_rng(6).normal(50, 20, 300)

    found = difference_interval(mean_statistics(values), mean_statistics(values + 1), mean_score)

    assert found == pytest.approx((1, 1))


@pytest.mark.parametrize("references", [[], ["好"], ["好", "好"]])
def test_fewer_than_two_distinct_references_give_no_interval(references):
    values, clusters = np.arange(len(references), dtype=float), cluster_ids(references)

    assert interval(mean_statistics(values), mean_score, clusters) is None
    assert macro_mean_interval(values, np.zeros_like(clusters), clusters) is None
    assert rate_interval(values > 0, clusters) is None
