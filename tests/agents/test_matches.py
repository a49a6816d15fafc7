import csv
import json

import numpy as np
import pytest

from parlour_agents import Lineup, load, match
from parlour_agents.formats.tables import as_latex, as_markdown
from parlour_envs import GAMES, InputError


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
    assert "\\\\\n{*}/seed-0 " in as_latex([["name"], ["first"], ["*/seed-0"]])


@pytest.mark.slow
def test_two_copies_of_one_agent_are_rarely_told_apart():
    verdicts = [match("gofish", ["random", "random"], deals=40, seed=seed).comparisons[0] for seed in range(200)]
    assert sum(each.p_value < 1 for each in verdicts) > 150  # the copies do play differently
    assert sum(each.significant for each in verdicts) <= 16


def test_runs_of_one_agent_keep_its_verdict_and_unlike_runs_say_how_many_are_needed():
    options = {"num_players": 2}
    alike = match("gofish", {"A": ["heuristic"] * 3, "B": ["random"] * 3}, deals=200, options=options)
    assert alike.comparisons[0].significant and 0.25 < alike.payoffs["A"].low < alike.payoffs["A"].high < 0.55
    unlike = match("gofish", {"A": ["heuristic", "random"], "B": ["random"] * 2}, deals=200, options=options)
    (comparison,) = unlike.comparisons
    assert f"about {comparison.runs_needed} runs of each method" in str(comparison) and comparison.runs_needed > 2
    assert -1 <= unlike.payoffs["A"].low < unlike.payoffs["A"].high <= 1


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


def test_a_faulty_agent_is_named_and_the_others_stand():
    result = match("gofish", ["random", "heuristic", "guests:Crashing", "guests:Cheating"], deals=10)
    assert result.payoffs == match("gofish", ["random", "heuristic"], deals=10).payoffs
    faults = {fault.name: fault.message for fault in result.faults}
    assert ("KeyError" in faults["guests:Crashing"], "illegal" in faults["guests:Cheating"]) == (True, True)


class RaisesOnce:
    calls = 0

    def act(self, observations, masks, rng):
        self.calls += 1
        if self.calls == 1:
            raise KeyError("oops")
        return masks.argmax(axis=1)


@pytest.mark.parametrize("seated", [list, lambda agents: Lineup(*agents, "random")])
def test_a_match_that_can_have_no_result_stops_at_the_fault(seated):
    agent = RaisesOnce()
    with pytest.raises(InputError, match="'RaisesOnce' raised KeyError"):
        match("gofish", seated([agent, "random"]), deals=2001)
    assert agent.calls == 1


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
