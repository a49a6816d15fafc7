"""Intervals and verdicts, on made-up scores whose true values are known."""

import numpy as np
import pytest

from parlour_agents.evaluation import statistics
from parlour_agents.evaluation.comparisons import compare_agents
from parlour_agents.evaluation.statistics import Term, measure


def made_up_scores(gap, spreads, runs, trials, deals=50):
    rng = np.random.default_rng(0)
    for _ in range(trials):
        first, second = map(rng.normal, (0, 0), spreads, runs)
        yield gap + (first[:, None] - second)[..., None] + rng.normal(0, 0.25, (*runs, deals))


def verdict(scores):
    return compare_agents({("a", "b"): scores, ("b", "a"): -scores.swapaxes(0, 1)})[1][0]


def share_called_different(*arguments, **keywords):
    return np.mean([verdict(scores).significant for scores in made_up_scores(*arguments, **keywords)])


def test_two_runs_that_happen_to_agree_do_not_beat_a_single_agent():
    luck = np.tile([0.25, -0.25], 50)
    scores = np.array([[0.10 + luck], [0.14 - luck]]) + np.repeat([0.25, -0.25], 50)
    assert not verdict(scores).significant
    assert verdict(np.tile(scores, (3, 1, 1))).significant


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runs", "spreads"), [((2, 1), (0.15, 0)), ((3, 1), (0.1, 0)), ((2, 10), (0.1, 0.03)), ((3, 3), (0.3, 0.3))]
)
def test_false_alarms_stay_at_five_percent_with_any_runs_and_spreads(runs, spreads):
    assert share_called_different(0, spreads, runs, trials=1000) < 0.065


@pytest.mark.slow
def test_five_runs_of_an_agent_show_a_gap_more_often_than_one_run():
    one, five = (share_called_different(0.1, (0, 0), (runs, runs), trials=200) for runs in (1, 5))
    assert 0.7 < one < five


@pytest.mark.slow
@pytest.mark.parametrize("spread", [0, 0.05])
def test_the_advised_runs_and_deals_would_show_the_gap(spread):
    advice = [verdict(scores) for scores in made_up_scores(0.1, (spread, spread), (2, 2), trials=100)]
    runs = int(np.median([each.runs_needed for each in advice if each.runs_needed]))
    deals = int(np.median([each.deals_needed for each in advice if each.deals_needed]))
    assert share_called_different(0.1, (spread, spread), (runs, runs), trials=100, deals=deals) > 0.6


def test_the_p_value_over_runs_is_the_level_at_which_the_interval_reaches_zero():
    for scores in made_up_scores(0.2, (0.1, 0.02), (3, 4), trials=5):
        found = measure([Term(1, scores, ("a", "b"))])
        assert found.interval(found.p_value()).low == pytest.approx(0, abs=1e-9)


def test_a_difference_leaves_out_zero_just_when_it_is_significant_and_is_that_of_the_means():
    rng, found = np.random.default_rng(0), set()
    for _ in range(100):
        scores = {(name, 0): rng.normal(0.15 * name, 1, (1, 1, 40 * (1 + name % 2))) for name in range(5)}
        means, comparisons = compare_agents(scores)
        for each in comparisons:
            assert each.difference.mean == pytest.approx(means[each.ahead].mean - means[each.behind].mean)
            assert each.difference.mean >= 0 and (each.difference.low > 0) == each.significant
            found.add((each.significant, each.p_value < 0.05))
    assert found == {(True, True), (False, True), (False, False)}


@pytest.mark.parametrize(
    ("payoff", "deals", "text"), [(-0.5, 20, "-0.500 (-0.669 to -0.331)"), (0, 10**6, "+0.000 (-0.001 to +0.001)")]
)
def test_an_interval_has_a_width_even_when_every_deal_agrees(payoff, deals, text):
    assert str(statistics.estimate(np.full((deals, 2), payoff))) == text


def test_holms_method():
    assert statistics.significant({"a": 0.016, "b": 0.03, "c": 0.04}) == {"a"}
    assert statistics.significant({"a": 0.016, "b": 0.024, "c": 0.04}) == {"a", "b", "c"}


@pytest.mark.parametrize("shared", [1, 0.5, 0])
def test_the_mean_of_runs_on_the_same_deals_holds_the_true_value_however_much_luck_they_share(shared):
    rng = np.random.default_rng(0)
    held = []
    for _ in range(100):
        payoffs = shared * rng.normal(size=(30, 1)) + (1 - shared) * rng.normal(size=(3, 30, 1))
        _, low, high = statistics.estimate_over_runs([statistics.estimate(run) for run in payoffs])
        held.append(low < 0 < high)
    assert np.mean(held) > 0.9
