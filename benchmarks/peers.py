"""The peers' side of each benchmark: random legal play, with an observation and the legal actions each time."""

import functools
import random
import time
from typing import Any

import gymnasium
import numpy as np
import pettingzoo
from ours import aec_game
from timing import Work


def open_spiel() -> tuple[Work, int]:
    """The observation goes into one reused buffer, and chance follows a shuffled pack, so it needs no probabilities."""
    import pyspiel
    from open_spiel.python.observation import make_observation

    game, rng = pyspiel.load_game("go_fish"), np.random.default_rng(0)
    observe, ranks = make_observation(game).set_from, np.tile(np.arange(13), 4)
    over, chance = int(pyspiel.PlayerId.TERMINAL), int(pyspiel.PlayerId.CHANCE)

    def work() -> float:
        state, decisions, draw = game.new_initial_state(), 0, rng.permutation(ranks).tolist().pop
        mover, apply, legal_actions, luck = state.current_player, state.apply_action, state.legal_actions, random.random
        while (player := mover()) != over:
            if player == chance:
                apply(draw())
            else:
                observe(state, player)
                legal = legal_actions()
                decisions += len(legal) > 1
                apply(legal[int(luck() * len(legal))])
        return decisions

    return work, game.observation_tensor_size()


def open_spiel_plainly() -> tuple[Work, int]:
    """The loop that suits any of its games."""
    import pyspiel

    game = pyspiel.load_game("go_fish")

    def work() -> float:
        state, decisions = game.new_initial_state(), 0
        while not state.is_terminal():
            if state.is_chance_node():
                state.apply_action(pyspiel.sample_action(state.chance_outcomes(), random.random())[0])
            else:
                state.observation_tensor()
                legal = state.legal_actions()
                decisions += len(legal) > 1
                state.apply_action(random.choice(legal))
        return decisions

    return work, game.observation_tensor_size()


def open_spiel_playouts() -> tuple[Work, float]:
    """Whole games in OpenSpiel's C++ loop, and the moves in an average one."""
    import pyspiel

    game, bots = pyspiel.load_game("go_fish"), [pyspiel.make_uniform_random_bot(seat, seat) for seat in range(2)]

    def finished() -> Any:
        pyspiel.evaluate_bots(state := game.new_initial_state(), bots, random.getrandbits(30))
        return state

    moves = np.mean([sum(move.player >= 0 for move in finished().full_history()) for _ in range(1000)])
    return lambda: float(finished().is_terminal()), float(moves)


def pettingzoo_classic(name: str) -> tuple[Work, int]:
    env = pettingzoo.make("aec", f"classic/{name}").unwrapped  # without the wrappers that check each call
    return aec_game(env), int(np.prod(env.observation_space("player_0")["observation"].shape))


def rlcard_game(name: str) -> tuple[Work, int]:
    import rlcard

    env = rlcard.make(name, {"seed": 0})

    def work() -> float:
        (state, _), decisions = env.reset(), 0
        while not env.is_over():
            legal = list(state["legal_actions"])
            decisions += len(legal) > 1
            state, _ = env.step(random.choice(legal))
        return decisions

    return work, int(np.prod(env.state_shape[0]))


def pgx_leduc(num_envs: int) -> tuple[Work, int]:
    """Choosing, stepping and restarting are all inside one jitted, vectorised call, which reuses its buffers."""
    import jax
    import pgx
    from pgx.experimental import auto_reset

    env = pgx.make("leduc_holdem")
    step = jax.vmap(auto_reset(env.step, env.init))

    @functools.partial(jax.jit, donate_argnums=0)
    def advance(state: Any, key: Any) -> Any:
        key, choosing, dealing = jax.random.split(key, 3)
        actions = (jax.random.uniform(choosing, state.legal_action_mask.shape) + state.legal_action_mask).argmax(1)
        return step(state, actions, jax.random.split(dealing, num_envs)), key

    first = jax.jit(jax.vmap(env.init))(jax.random.split(jax.random.key(0), num_envs))
    carried = [jax.tree.map(lambda each: each.copy(), first), jax.random.key(1)]

    def work() -> float:
        carried[:] = jax.block_until_ready(advance(*carried))
        return num_envs

    return work, int(np.prod(env.observation_shape))


class LeducSeat(gymnasium.Env[Any, Any]):
    """PettingZoo's Leduc against a random opponent, which costs its learner less than self-play costs ours."""

    def __init__(self) -> None:
        self.env = pettingzoo.make("aec", "classic/leduc_holdem_v4")
        self.observation_space = self.env.observation_space("player_0")["observation"]
        self.action_space = self.env.action_space("player_0")

    def _wait(self) -> bool:
        while not self.env.terminations["player_0"] and self.env.agent_selection != "player_0":
            self.env.step(random.choice(self.env.last()[0]["action_mask"].nonzero()[0].tolist()))
        self.seen = self.env.observe("player_0")
        return bool(self.env.terminations["player_0"])

    def reset(self, **_: Any) -> Any:
        self.env.reset()
        return self.reset() if self._wait() else (self.seen["observation"], {})

    def step(self, action: Any) -> Any:
        self.env.step(int(action))
        ended = self._wait()
        return self.seen["observation"], self.env.rewards["player_0"], ended, False, {}

    def action_masks(self) -> Any:
        return self.seen["action_mask"].astype(bool)


def leduc_training(steps: int) -> float:
    import torch
    from sb3_contrib import MaskablePPO

    torch.set_num_threads(1)
    model, began = MaskablePPO("MlpPolicy", LeducSeat(), device="cpu"), time.perf_counter()
    return model.learn(steps).num_timesteps / (time.perf_counter() - began)
