"""What must hold in every game. A game is tested by being registered.

`.ci/run` runs this again with bounds checks on, and with the JIT off.
"""

import collections
import copy
import json
import os
import pickle
from pathlib import Path

import numba
import numpy as np
import pytest
from helpers import GAMES, legal, move, movers, over, played, random_moves, same_view, setups

import parlour_agents
import parlour_envs
from parlour_envs.core.packs import STANDARD

SLOW = numba.config.DISABLE_JIT
BATCH = 2 if SLOW else 64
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
    elif env.game.name in ("donkey", "pig", "spoons") or pack:
        assert collections.Counter(found) == collections.Counter(pack)


def thoughtful_moves(env, rng, agent):
    """Mostly the heuristic's moves, which reach situations that random play does not."""
    return [agent.choose(env, seat) for seat in movers(env)] if rng.random() < 0.9 else random_moves(env, rng)


def test_every_step_is_sound(name):
    for seed, options in enumerate(setups(name)):
        env, rng = parlour_envs.make(name, max_cycles=60 if SLOW else 400, **options), np.random.default_rng(seed)
        env.reset(seed=seed)
        while not over(env):
            check_cards_conserved(env)
            for agent in env.agents:
                seen = env.observe(agent)
                assert env.observation_space(agent).contains(seen)
                assert seen["observation"].any()
                assert seen["action_mask"].any() == (agent in movers(env))
            assert sum(move(env, random_moves(env, rng))) == pytest.approx(0, abs=1e-9)
        check_cards_conserved(env)
        assert env.state_space.contains(env.state())
        assert json.loads(json.dumps(env.position())) == env.position()


def test_games_end_and_payoffs_sum_to_zero(name):
    for options in setups(name)[-2 if SLOW else 0 :]:
        games = parlour_envs.batch(name, BATCH, seed=1, autoreset=False, **options)
        games.reset()
        payoffs = games.play_out()
        assert games.step(games.random_actions()).terminated.all()
        assert payoffs.sum(axis=1) == pytest.approx(0, abs=1e-9)
        assert payoffs.min() >= games.options.worst_payoff()


def test_a_batch_and_a_single_env_agree_through_restarts(name):
    for seed, options in enumerate(setups(name)):
        options = options | {"max_cycles": 25}
        env, games = parlour_envs.make(name, **options), parlour_envs.batch(name, 2, **options)
        env.reset(seed=seed)
        step = games.reset(seeds=[99, seed])
        for _ in range(30 if SLOW else 80):
            assert [f"player_{seat}" for seat in step.seat[1]] == movers(env)
            for column, agent in enumerate(movers(env)):
                assert np.array_equal(env.observe(agent)["observation"], step.observation[1, column])
                assert np.array_equal(env.observe(agent)["action_mask"], step.action_mask[1, column])
            assert np.array_equal(env.state(), games.state()[1])
            actions = games.random_actions()
            rewards, step = move(env, actions[1]), games.step(actions)
            assert rewards == pytest.approx(step.rewards[1], abs=1e-5)
            assert over(env) == (step.terminated[1] or step.truncated[1])
            if over(env):
                env.reset()


def test_the_same_seed_gives_the_same_game(name):
    for options in setups(name):
        one, again, other = (played(name, 12, seed, **options).replay() for seed in (5, 5, 6))
        assert one == again
        assert (one["position"], one["actions"]) != (other["position"], other["actions"])


def test_a_copy_plays_on_identically(name):
    for seed, options in enumerate(setups(name)):
        env, rng = played(name, 5, seed, **options), np.random.default_rng(seed)
        copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env)), parlour_envs.from_replay(env.replay())]
        for _ in range(20):
            if not over(env):
                actions = random_moves(env, rng)
                rewards = move(env, actions)
                for other in copies:
                    assert move(other, actions) == rewards
                    assert other.position() == env.position()


def test_resample_keeps_the_view_and_moves_the_secrets(name):
    agent = parlour_agents.load("heuristic", name, seed=0)
    for seed, options in enumerate(setups(name)):
        env, rng = parlour_envs.make(name, max_cycles=20 if SLOW else 150, **options), np.random.default_rng(seed)
        env.reset(seed=seed)
        secrets_moved = False
        while True:
            seat = f"player_{rng.integers(env.options.num_players)}"
            if over(env) or rng.random() < 0.3:
                world = env.resample(seat, seed=int(rng.integers(1 << 30)))
                assert same_view(env, world, seat)
                assert env.scene(seat) == world.scene(seat)
                check_cards_conserved(world)
                secrets_moved |= world.position() != env.position()
                # Built from the seat's knowledge alone, so it does not matter which world it starts from.
                assert np.array_equal(env.resample(seat, seed=3).state(), world.resample(seat, seed=3).state())
                for _ in range(5):
                    if not over(world):
                        move(world, random_moves(world, rng))
                        check_cards_conserved(world)
            if over(env):
                break
            move(env, thoughtful_moves(env, rng, agent))
        start = played(name, 1, seed, **options)
        secrets_moved |= any(start.resample(1, seed=s).position() != start.position() for s in range(9))
        # When two players share the whole pack, each knows the other's hand.
        assert secrets_moved or (env.options.num_players == 2 and "stock" not in env.position() and env.options.pack())


def test_resampled_worlds_are_sound_in_bulk(name):
    agent, rng = parlour_agents.load("heuristic", name), np.random.default_rng(0)
    for options in setups(name)[-1 if SLOW else 0 :]:
        games = parlour_envs.batch(name, BATCH, seed=2, **options)
        step, everywhere = games.reset(), np.arange(BATCH)
        for tick in range(10 if SLOW else 120):
            assert step.observation.max() <= 1
            assert (step.observation >= games.game.layout.low).all()
            if tick % 3 == 0:
                seats, worlds = rng.integers(games.num_players, size=BATCH), copy.copy(games)
                worlds._tables = games.worlds(everywhere, seats).draw(rng.integers(1 << 30, size=BATCH))
                for key, seen in games.observe(seats).items():
                    assert np.array_equal(seen, worlds.observe(seats)[key])
                assert worlds.step(worlds.random_actions()).action_mask.any(axis=2).all()
            rows = BATCH * games.movers
            chosen = agent.act(step.observation.reshape(rows, -1), step.action_mask.reshape(rows, -1), rng)
            step = games.step(np.where(rng.random((BATCH, 1)) < 0.9, chosen.reshape(BATCH, -1), games.random_actions()))


def test_the_transcript_is_unchanged(name):
    """After a deliberate change to a game, write its transcript again with `PARLOUR_REWRITE=1 pytest`."""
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
