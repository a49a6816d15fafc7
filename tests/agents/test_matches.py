import csv
import json

import numpy as np
import pytest

from parlour_agents import load, match
from parlour_agents.evaluation import statistics
from parlour_agents.evaluation.comparisons import compare_agents
from parlour_agents.formats.tables import as_latex, as_markdown
from parlour_envs import GAMES


def test_a_match_says_who_is_better(parlour):
    code, out, _ = parlour("match", "--game", "gofish", "random", "--deals", 100, "heuristic")
    assert (code, "heuristic is better than random: the gap is +" in out) == (0, True)


def test_a_close_match_says_how_many_deals_would_settle_it():
    (comparison,) = match("oldmaid", ["random", "heuristic"], deals=50).comparisons
    assert (comparison.significant, comparison.deals_needed > 50) == (False, True)
    assert "Cannot yet tell" in str(comparison)


def test_json_and_exports(parlour, tmp_path):
    flags = ["--game", "tuxedo", "--option", "deals=1", "--deals", 20, "--json", "--csv", tmp_path / "deals.csv"]
    agents = json.loads(parlour("match", *flags, "=1+1=heuristic", "random")[1])["agents"]
    assert [agent["name"] for agent in agents] == ["=1+1", "random"]
    assert agents[0]["low"] <= agents[0]["mean"] == -agents[1]["mean"] <= agents[0]["high"]
    rows = [
        row for row in csv.DictReader((tmp_path / "deals.csv").read_text().splitlines()) if row["against"] == "random"
    ]
    assert {row["agent"] for row in rows} == {"'=1+1"}
    assert np.mean([float(row["payoff"]) for row in rows]) == pytest.approx(agents[0]["mean"])


def test_one_flag_takes_several_rules_and_leaves_the_agents(parlour):
    flags = ("--game", "tuxedo", "--json", "--option", "deals=1", "Free-Lay=true")
    found = json.loads(parlour("match", *flags, "A=random", "random")[1])
    assert (found["options"]["free_lay"], [agent["name"] for agent in found["agents"]]) == (True, ["A", "random"])


def test_names_stay_text_in_tables():
    assert as_markdown([["name"], ["a|<b>\n*"]]).splitlines()[2] == r"| a\|&lt;b&gt; \* |"
    assert r"\textbackslash{}input\{x\}\_\&" in as_latex([["name"], [r"\input{x}_&"]])


@pytest.mark.slow
def test_two_copies_of_one_agent_are_rarely_told_apart():
    verdicts = [match("gofish", ["random", "random"], deals=40, seed=seed).comparisons[0] for seed in range(200)]
    assert sum(each.p_value < 1 for each in verdicts) > 150  # the copies do play differently
    assert sum(each.significant for each in verdicts) <= 16


def verdicts(gap, spread, runs, trials=300, deals=50):
    rng = np.random.default_rng(0)
    for _ in range(trials):
        strengths = rng.normal(0, spread, (2, runs))
        scores = gap + (strengths[0][:, None] - strengths[1])[..., None] + rng.normal(0, 0.25, (runs, runs, deals))
        yield compare_agents({("a", "b"): scores, ("b", "a"): -scores.swapaxes(0, 1)})[1][0]


@pytest.mark.parametrize("runs", [2, 3, 5])
@pytest.mark.slow
def test_runs_raise_no_false_alarms_and_cost_no_power(runs):
    assert all(np.mean([each.significant for each in verdicts(0, spread, runs)]) < 0.08 for spread in (0, 0.3))
    one, several = (np.mean([each.significant for each in verdicts(0.1, 0, count, 800)]) for count in (1, runs))
    assert 0.7 < one < several + 0.03


def test_runs_of_one_agent_keep_its_verdict_and_unlike_runs_say_how_many_are_needed():
    options = {"num_players": 2}
    alike = match("gofish", {"A": ["heuristic"] * 2, "B": ["random"] * 2}, deals=200, options=options)
    assert alike.comparisons[0].significant and 0.25 < alike.payoffs["A"].low < alike.payoffs["A"].high < 0.55
    unlike = match("gofish", {"A": ["heuristic", "random"], "B": ["random"] * 2}, deals=200, options=options)
    (comparison,) = unlike.comparisons
    assert f"about {comparison.runs_needed} runs of each method" in str(comparison) and comparison.runs_needed > 2
    assert -1 <= unlike.payoffs["A"].low < unlike.payoffs["A"].high <= 1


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


def test_json_has_the_cross_table():
    result = match("gofish", {"a": "heuristic", "b": "random", "c": "random"}, deals=20)
    cross = result.as_json()["cross"]
    assert cross["a"]["b"]["low"] < cross["a"]["b"]["mean"] == pytest.approx(result.scores["a", "b"].mean())
    assert (cross["a"]["b"]["mean"] + cross["a"]["c"]["mean"]) / 2 == pytest.approx(result.payoffs["a"].mean)


def test_a_pattern_is_one_method_with_several_runs(parlour, tmp_path):
    for run in ("a/0", "a/1", "b/0"):
        load("ppo", "gofish").save(tmp_path / run)
    out = parlour("match", "--game", "gofish", "--deals", 5, "--json", f"A={tmp_path}/a/*", f"B={tmp_path}/b/*")[1]
    assert [(agent["name"], len(agent["runs"])) for agent in json.loads(out)["agents"]] == [("A", 2), ("B", 1)]


def test_holms_method():
    assert statistics.significant({"a": 0.016, "b": 0.03, "c": 0.04}) == {"a"}
    assert statistics.significant({"a": 0.016, "b": 0.024, "c": 0.04}) == {"a", "b", "c"}


def test_a_faulty_agent_is_named_and_the_others_stand():
    result = match("gofish", ["random", "heuristic", "guests:Crashing", "guests:Cheating"], deals=10)
    assert result.payoffs == match("gofish", ["random", "heuristic"], deals=10).payoffs
    faults = {fault.name: fault.message for fault in result.faults}
    assert ("KeyError" in faults["guests:Crashing"], "illegal" in faults["guests:Cheating"]) == (True, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("random", "two agents"),
        ("random random --deals 1", "deals must be"),
        ("random nowhere/*", "No saved agent"),
        ("random guests:Crashing", "'guests:Crashing' raised"),
    ],
)
def test_a_mistake_gets_a_message(parlour, words, message):
    code, out, err = parlour("match", "--game", "gofish", *words.split())
    assert (code, out, message in err) == (2, "", True)


def test_games_lists_every_game_with_their_options(parlour):
    out = parlour("games")[1]
    assert (out.count(" players (default"), "call_orange=False" in out) == (len(GAMES), True)
