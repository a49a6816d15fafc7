"""Matches in games with teams, and in games that are not zero-sum."""

import pytest
import toys
from toys import KnowsTheCode

from parlour_agents import Lineup, match
from parlour_agents.evaluation.comparisons import payoff_range
from parlour_envs import InputError

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def signals():
    return toys.notebook(toys.SIGNALS).GAME


@pytest.fixture(scope="module")
def together():
    return toys.notebook(toys.TOGETHER).GAME


def holds(estimate, exact):
    return estimate.low < exact < estimate.high < estimate.low + 0.1


def words(result):
    return " ".join(str(result).split())


def test_a_pair_that_knows_the_code_beats_random_by_the_exact_amount(signals):
    result = match(signals, [KnowsTheCode(), "random"], deals=3000)
    (verdict,) = result.comparisons
    assert holds(result.payoffs["code"], 2 / 3) and holds(result.payoffs["random"], -2 / 3)
    assert (verdict.ahead, verdict.significant, holds(verdict.difference, 4 / 3)) == ("code", True, True)
    assert result.win_rates == pytest.approx({"code": 5 / 6, "random": 1 / 6}, abs=0.02)
    # Each deal is two games, in each of which a team decides twice.
    assert [each.decisions for each in result.offences.values()] == [4 * 3000] * 2
    assert "with the teams swapped" in words(result) and "partners get the same payoff" in words(result)
    assert "the gap is twice" in words(result)


def test_an_interval_stops_at_the_best_payoff_of_a_team(signals):
    result = match(signals, [KnowsTheCode(), "random"], deals=3)
    assert result.payoffs["code"].high == result.cross["code"]["random"].high == 1


def test_a_lineup_compares_teams_and_never_partners(signals):
    result = match(signals, Lineup(KnowsTheCode(), "a=random", KnowsTheCode(), "b=random"), deals=1000)
    (verdict,) = result.comparisons
    assert result.teams == [("code", "code #2"), ("a", "b")]
    assert (verdict.ahead, verdict.behind, verdict.significant) == ("code + code #2", "a + b", True)
    assert result.payoffs["code"] == result.payoffs["code #2"] and holds(result.payoffs["code"], 2 / 3)
    assert [row[:2] for row in result.rows()[::2]] == [["agent", "plays with"], ["a", "b"], ["b", "a"]]
    assert result.as_json()["teams"] == [["code", "code #2"], ["a", "b"]]


def test_the_code_is_worth_nothing_with_a_stranger_as_partner(signals):
    result = match(signals, Lineup(KnowsTheCode(), "random", "stranger=random", "random"), deals=1000)
    assert holds(result.payoffs["code"], 0) and result.teams[0] == ("code", "stranger")


def test_a_game_that_is_not_zero_sum_gives_payoffs_and_no_verdict(together):
    result = match(together, Lineup(KnowsTheCode(), "random"), deals=1000)
    assert holds(result.payoffs["code"], 1 / 3) and result.payoffs["random"] == result.payoffs["code"]
    assert (result.comparisons, result.win_rates, result.as_json()["agents"][0]["win_rate"]) == ([], {}, None)
    assert "not zero-sum" in words(result)
    assert not any(claim in words(result) for claim in ("win rate", "better", "average 0", "gap"))


def test_the_best_payoff_seen_does_not_cut_an_interval_if_the_game_is_not_zero_sum(together):
    found = [match(together, Lineup("random", "random"), deals=2, seed=seed) for seed in range(5)]
    for result in found:
        payoff = result.payoffs["random"]
        assert 0 <= payoff.low <= payoff.mean and payoff.high > result.scores["random", "the rest of the lineup"].max()


def test_a_list_of_agents_is_refused_if_the_game_is_not_zero_sum(together):
    with pytest.raises(InputError, match=r"which agent is better needs .* zero_sum=False.* Lineup"):
        match(together, [KnowsTheCode(), "random"])


@pytest.fixture(scope="module")
def one_against_three():
    """Seat 0 plays alone, and always wins."""
    return toys.notebook(
        toys.SIGNALS,
        ('name="signals"', 'name="alone"'),
        ("((0, 2), (1, 3))", "((0,), (1, 2, 3))"),
        ("payoffs[0] = payoffs[2] = table.scores[2] - table.scores[3]", "payoffs[0] = 3"),
        ("payoffs[3] = table.scores[3] - table.scores[2]", "payoffs[2] = payoffs[3] = -1"),
    ).GAME


def test_teams_of_different_sizes(one_against_three):
    pair = match(one_against_three, ["random", KnowsTheCode()], deals=5)
    assert pair.win_rates == {"random": 0.5, "code": 0.5} and pair.payoffs["code"].mean == 0
    assert payoff_range(pair.options, pair.scores, one_against_three) == (-1, 3)
    lineup = match(one_against_three, Lineup(*["random"] * 4), deals=5)
    assert (lineup.teams, len(lineup.comparisons)) == ([], 6) and "partners changed" in words(lineup)
