"""Our games go through `check_game` as anyone's would. `.ci/run` runs this again with the JIT off."""

import collections
import os
from pathlib import Path

import numba
import numpy as np
import pytest
from helpers import GAMES, VARIANTS, legal, move, movers, over, random_moves, same_view

import parlour_envs
from parlour_envs.core.packs import STANDARD
from parlour_envs.testing import check_game

EFFORT = {"deals": 2, "steps": 12, "patience": 600} if numba.config.DISABLE_JIT else {}
pytestmark = pytest.mark.parametrize("name", GAMES)


def cards_in(data):
    if isinstance(data, dict):
        return cards_in(list(data.values()))
    if isinstance(data, list):
        return [card for item in data for card in cards_in(item)]
    return [data] if isinstance(data, str) else []


def check_cards_conserved(env):
    """Every card is in one place: in the position, or among those that the game has put away."""
    table, found = env._tables[0], cards_in(env.position())
    pack = env.game.pack.named(table.pack) * int(table.packs)
    kept = table.dtype.names
    if "booked" in kept:
        found += [card for card in pack if table.booked >> STANDARD.names.index(card) % 13 & 1]
    if "discarded" in kept:
        found += STANDARD.named(table.discarded)
    if "played" in kept:
        found += [card for card in STANDARD.named(table.played) if card not in env.position()["pile"]]
    if env.game.name == "myshipsails" and table.players > 4:
        assert len(set(found)) == len(found) == 7 * table.players
    elif env.game.name in VARIANTS:
        assert collections.Counter(found) == collections.Counter(pack)


def check_position(env):
    check_cards_conserved(env)
    assert over(env) or all(env.observe(agent)["observation"].any() for agent in env.agents)


@pytest.mark.filterwarnings("ignore::parlour_envs.testing.Unchecked")
def test_it_passes_check_game(name):
    report = check_game(name, VARIANTS.get(name, []), invariant=check_position, **EFFORT)
    # Only when two players share the whole pack is there nothing to hide.
    for each in report.unchecked if name in VARIANTS else []:
        assert name in ("oldmaid", "diamondclub")
        assert all("num_players=2" in rules for rules in each.split(" or "))


def test_a_finished_game_gives_nothing_more_away(name):
    env, rng = parlour_envs.make(name, max_cycles=150), np.random.default_rng(0)
    env.reset(seed=0)
    while not over(env):
        move(env, random_moves(env, rng))
    for seat in env.possible_agents if env.game.resample else []:
        world = env.resample(seat, seed=1)
        assert same_view(env, world, seat)
        assert env.scene(seat) == world.scene(seat)


def test_the_transcript_is_unchanged(name):
    """For a new game, or after a change of words, write the transcript with `PARLOUR_REWRITE=1 pytest`."""
    env, lines = parlour_envs.make(name, render_mode="ansi", max_cycles=60), []
    env.reset(seed=2026)
    lines.append(env.render())
    for number in range(60):
        # Arithmetic, not a generator, chooses the moves, so that no library's version can change them.
        choices = [legal(env, agent) for agent in movers(env)]
        choices = [each if number % 9 == 8 or not env.game.simultaneous else each[:-1] or each for each in choices]
        actions = [each[(7 * number + 3 * mover) % len(each)] for mover, each in enumerate(choices)]
        views = sum(env.observe(agent)["observation"] @ np.arange(env.game.layout.size) for agent in env.agents)
        said = "; ".join(f"{who}: {env.action_name(action)}" for who, action in zip(movers(env), actions, strict=True))
        rewards = move(env, actions)
        lines.append(f"{number + 1:2}. {said} [views {views:.1f}]\n    {env.scene().last}".rstrip())
        if over(env):
            lines += [env.render(), f"rewards: {np.round(rewards, 3).tolist()}"]
            break
    path = Path(__file__).parent / "transcripts" / f"{name}.txt"
    if os.environ.get("PARLOUR_REWRITE"):
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    assert "\n".join(lines) + "\n" == path.read_text(encoding="utf-8")
