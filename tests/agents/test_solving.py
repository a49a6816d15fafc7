"""Trees of small games, exploitability and best responses."""

import csv
import dataclasses
import json

import numpy as np
import pytest
from helpers import GAMES, SMALL_GO_FISH, TINY
from stable_baselines3.common.callbacks import BaseCallback
from toys import PENNIES, SIGNALS, SWAP, TOGETHER, WITH_EVENTS, KnowsTheCode, notebook

import parlour_train
from parlour_agents import Lineup, exploitability, load, match
from parlour_agents.solving import CFR, BestResponse, Estimated, Unsolvable
from parlour_envs import InputError
from parlour_poker.kuhn import KUHN
from parlour_poker.leduc import LEDUC
from parlour_train.runs.config import load_config

FLAGS = ["--game", "gofish", "--option", *(f"{name}={value}" for name, value in SMALL_GO_FISH.items())]


class Coin:
    """Random play that does not say so."""

    def act(self, observations, masks, rng):
        return (rng.random(masks.shape) * masks).argmax(axis=1)


class Lowest:
    def act(self, observations, masks, rng):
        return masks.argmax(axis=1)

    def probabilities(self, observations, masks):
        return np.eye(masks.shape[1])[masks.argmax(axis=1)]


@pytest.mark.parametrize(
    ("game", "options", "known"), [(KUHN, {}, 0.458333), (LEDUC, {}, 2.373611), ("gofish", SMALL_GO_FISH, 0.145524)]
)
def test_random_play_has_its_known_exploitability(game, options, known):
    result = exploitability(game, "random", options)
    assert isinstance(result, float) and result.exact
    assert result == pytest.approx(known, abs=1e-6)


def test_small_go_fish_has_its_known_values():
    result = exploitability("gofish", "random", SMALL_GO_FISH)
    assert result.values == pytest.approx((-0.129984443, 0.129984443), abs=1e-9)
    assert result.best_values == pytest.approx((0.059935065, 0.231112013), abs=1e-9)


def test_cfr_reaches_the_value_of_kuhn():
    result = exploitability(KUHN, CFR(KUHN))
    assert result < 2e-4
    assert result.values[0] == pytest.approx(-1 / 18, abs=1e-4)


def test_a_simultaneous_move_is_unseen():
    game = notebook(PENNIES).GAME
    assert exploitability(game, "random") == 0
    assert exploitability(game, Lowest()).best_values == (1, 1)


@pytest.mark.parametrize(("game", "options"), [(LEDUC, {}), ("diamondclub", {"num_players": 3, "ranks": 2})])
@pytest.mark.slow
def test_a_best_response_wins_in_a_match_what_the_tree_says(game, options):
    expected = np.mean(exploitability(game, "random", options).best_values)
    played = match(game, ["best:random", "random"], options=options, deals=4000, seed=1)
    mean, low, high = played.payoffs["best:random"]
    assert abs(mean - expected) < high - low < expected / 2


def test_an_agent_with_no_probabilities_is_estimated_and_says_so():
    with pytest.warns(Estimated, match="no `probabilities`.*estimated from 5,000 samples"):
        result = exploitability(KUHN, Coin(), samples=5000)
    assert not result.exact and result.low <= result
    assert result == pytest.approx(0.458333, abs=0.02)


def test_search_is_estimated_too():
    with pytest.warns(Estimated):
        assert 0 < exploitability(LEDUC, "ismcts:50", samples=4) < exploitability(LEDUC, "random")


def test_an_agent_is_asked_with_the_memory_that_it_would_have_had():
    class Counting:
        """It bets only at its second decision."""

        remembers = True

        def probabilities(self, observations, masks, seats):
            return np.eye(2)[[seat.memory.get("asked", 0) for seat in seats]]

        def act(self, observations, masks, rng, seats):
            actions = self.probabilities(observations, masks, seats).argmax(axis=1)
            for seat in seats:
                seat.memory["asked"] = 1
            return actions

    class Calling(Lowest):
        def probabilities(self, observations, masks):
            seen = KUHN.layout.split(observations)
            return np.eye(2)[(seen["bets"][:, 1] * seen["first"].ravel()).astype(int)]

    remembered, plain = exploitability(KUHN, Counting()), exploitability(KUHN, Calling())
    assert (
        remembered.exact and remembered.best_values == plain.best_values != exploitability(KUHN, Lowest()).best_values
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", GAMES)
def test_every_full_game_is_refused_with_a_reason(name):
    with pytest.raises(Unsolvable, match=r"the limit of [\d,]+|cannot be listed"):
        exploitability(name, "random")


def test_a_refusal_names_the_options_that_shrink_the_game():
    with pytest.raises(Unsolvable, match=r"limit of 250,000 outcomes.*ranks \(now 13\) and hand"):
        exploitability("gofish", "random")
    with pytest.raises(Unsolvable, match="seed"):
        exploitability("diamondthief", "random")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ([("if action:", "if core.random_fraction(table) < 0.5:")], "calls `random_fraction`"),
        ([("if action:", "if table.seed & 1:")], "`apply` uses the table's seed"),
        pytest.param(
            [("if action:", "if 0:"), ("if table.turn == 1:", "if action:")], "never end", marks=pytest.mark.slow
        ),
        pytest.param(
            [*WITH_EVENTS, ("    core.tell(table, MOVE, table.turn, action)\n", ""), ("turn == 1:", "steps == 2:")],
            "history is not complete",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_tree_that_would_be_wrong_is_refused(changes, cause):
    with pytest.raises(Unsolvable, match=cause):
        exploitability(notebook(SWAP, *changes).GAME, "random")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("luck", "share"),
    [
        ("core.chance(table, 0.3)", 0.3),
        ("core.random_below(table, 5) < 2", 0.4),
        ("core.by_lot(table, 0b111) == 2", 1 / 3),
    ],
)
def test_each_kind_of_chance_is_listed_with_its_probability(luck, share):
    game = notebook(PENNIES, ("int(actions[0] != actions[1])", f"int({luck})")).GAME
    assert exploitability(game, "random").values[1] == pytest.approx(2 * share - 1)


@pytest.mark.slow
def test_with_teams_one_seat_deviates_and_the_result_says_so():
    result = exploitability(notebook(SIGNALS).GAME, "random")
    # A pair that knew the code would gain 2/3, but a seat gains nothing while its partner plays at random.
    assert result == pytest.approx(0, abs=1e-12) and result.as_json()["has_teams"]
    assert result.in_words() == "0.000000, exact, when one seat deviates and not a whole team"


def test_a_best_response_is_not_given_a_whole_team():
    with pytest.raises(InputError, match=r"best response for one seat.*Lineup"):
        match(notebook(SIGNALS).GAME, ["best:random", "random"], deals=2)


def test_what_needs_a_zero_sum_refuses_another_game():
    game = notebook(TOGETHER).GAME
    with pytest.raises(InputError, match=r"Exploitability needs.*zero_sum=False"):
        exploitability(game, "random")
    with pytest.raises(InputError, match=r"CFR needs.*zero_sum=False"):
        CFR(game)


@pytest.mark.slow
def test_a_best_response_cooperates_where_that_pays():
    game = notebook(TOGETHER).GAME
    best = BestResponse(load(KnowsTheCode(), game))
    played = match(game, Lineup(best, KnowsTheCode()), deals=30)
    assert [each.mean for each in played.payoffs.values()] == [1, 1]


@pytest.mark.slow
def test_payoffs_that_break_the_declared_zero_sum_are_refused():
    with pytest.raises(Unsolvable, match="payoffs do not sum to zero"):
        exploitability(dataclasses.replace(notebook(TOGETHER).GAME, zero_sum=True), "random")


def test_the_command_reports_each_agent(parlour):
    code, out, _ = parlour("exploitability", *FLAGS, "random", "mine=heuristic", "--samples", 10)
    assert code == 0 and "random: 0.145524, exact" in out and "mine: 0.0" in out and "estimated from 10" in out
    (agent,) = json.loads(parlour("exploitability", *FLAGS, "ppo", "--json")[1])["agents"]
    assert agent["exact"] and agent["exploitability"] == exploitability("gofish", "ppo", SMALL_GO_FISH)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--game", "tuxedo", "random"], "too large"),
        ([*FLAGS, "--samples", "1", "heuristic"], "samples"),
        ([*FLAGS, "reward=score", "--", "random"], "takes no reward"),
        (["--game", "gofish", "--option", "ranks=3", "--", "random"], "hand must be from 1 to 3"),
    ],
)
def test_the_command_explains_a_mistake(parlour, words, cause):
    code, out, errors = parlour("exploitability", *words)
    assert code and cause in errors and not out


def test_training_logs_exploitability_along_its_curve(tmp_path, parlour):
    run = parlour_train.train(KUHN, steps=2000, out=tmp_path / "run", quiet=True, **TINY)
    rows = csv.DictReader((tmp_path / "run" / "progress.csv").read_text().splitlines())
    curve = [float(row["exploitability"]) for row in rows]
    assert curve[-1] == pytest.approx(exploitability(KUHN, run.agent), abs=1e-6)
    assert len(set(curve)) == len(curve) > 1
    assert parlour("curves", tmp_path / "run", "--y", "exploitability", "--out", tmp_path / "curves.png")[0] == 0


def test_training_refuses_to_promise_what_it_cannot_measure(tmp_path):
    with pytest.raises(Unsolvable, match="too large"):
        parlour_train.train("gofish", exploitability="always", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("kept", [0.1, 1])
def test_the_entropy_bonus_falls_to_the_share_that_is_kept(tmp_path, kept):
    bonuses = []

    class Watch(BaseCallback):
        def _on_step(self):
            return True

        def _on_training_end(self):
            bonuses.append(self.model.ent_coef)

    settings = {"ent_coef": 0.2, "ent_kept": kept, "exploitability": "never"} | TINY
    parlour_train.train(KUHN, steps=1024, out=tmp_path / "run", quiet=True, callback=Watch(), **settings)
    assert bonuses == [pytest.approx(0.2 * kept)]
    assert "exploitability" not in (tmp_path / "run" / "progress.csv").read_text()


def test_a_best_response_does_not_keep_the_presets_entropy():
    asked = [{}, {"exploit": "random"}, {"exploit": "random", "ent_kept": 0.5}]
    assert [load_config(LEDUC, None, {}, each).settings.ent_kept for each in asked] == [1, 0.1, 0.5]
