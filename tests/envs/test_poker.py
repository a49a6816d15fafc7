"""The manual's worked example, in `examples/poker`."""

import copy
import itertools
from pathlib import Path

import pytest
from helpers import legal, over

import parlour_envs
from parlour_agents import match
from parlour_agents.leaderboard.suites import official_suite
from parlour_agents.play.server import rules_html
from parlour_envs.testing import check_game
from parlour_poker import kuhn
from parlour_poker.kuhn import KUHN
from parlour_poker.leduc import LEDUC
from parlour_train.runs.config import load_config


def value_of_random_play(env, seen):
    """To player_0. `seen` gathers each distinct decision."""
    if over(env):
        return env.rewards["player_0"]
    seen.add(env.last()[0]["observation"].tobytes())
    children = [copy.deepcopy(env) for _ in legal(env)]
    for child, action in zip(children, legal(env), strict=True):
        child.step(action)
    return sum(value_of_random_play(child, seen) for child in children) / len(children)


@pytest.mark.parametrize(("game", "cards", "value", "decisions"), [(KUHN, 2, 0.125, 12), (LEDUC, 3, -0.078125, 288)])
def test_the_whole_tree_has_its_known_value_and_size(game, cards, value, decisions):
    by_ranks, seen = {}, set()
    decks = list(itertools.permutations(game.pack.names, cards))
    for deck in decks:
        if (ranks := tuple(name[0] for name in deck)) not in by_ranks:
            env = parlour_envs.make(game)
            env.reset(seed=0, options={"deck": deck})
            by_ranks[ranks] = value_of_random_play(env, seen)
    mean = sum(by_ranks[tuple(name[0] for name in deck)] for deck in decks) / len(decks)
    assert (mean, len(seen)) == (pytest.approx(value), decisions)


def test_kuhn_is_short_and_sound():
    assert len(Path(kuhn.__file__).read_text().splitlines()) < 60
    with pytest.warns(UserWarning, match="resample"):
        check_game(KUHN)


def test_leduc_is_complete():
    assert check_game(LEDUC).unchecked == []
    assert match(LEDUC, ["heuristic", "random"], deals=500).payoffs["heuristic"].low > 0
    assert (load_config(LEDUC, None, {}, {}).settings.reward_scale, len(official_suite(LEDUC).seeds)) == (5, 10_000)
    assert "two jacks" in rules_html(LEDUC)
