"""The code for other libraries that run.py times.

Each loop plays random legal moves, and makes an observation and the legal actions for every move. Unless its docstring
says otherwise, a function returns the work to time and the size of the library's observation.
"""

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
    """The fastest loop that we found. It reuses one buffer for observations, and deals from its own shuffled pack."""
    import pyspiel
    from open_spiel.python.observation import make_observation

    game = pyspiel.load_game("go_fish")
    rng = np.random.default_rng(0)
    observe = make_observation(game).set_from
    ranks = np.tile(np.arange(13), 4)
    over, chance = int(pyspiel.PlayerId.TERMINAL), int(pyspiel.PlayerId.CHANCE)

    def work() -> float:
        state = game.new_initial_state()
        decisions = 0
        draw = rng.permutation(ranks).tolist().pop
        # Looking these methods up once makes the loop faster.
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
    """The ordinary loop, which works for any OpenSpiel game."""
    import pyspiel

    game = pyspiel.load_game("go_fish")

    def work() -> float:
        state = game.new_initial_state()
        decisions = 0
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
    """Whole games in OpenSpiel's C++ loop, and their mean number of moves."""
    import pyspiel

    game = pyspiel.load_game("go_fish")
    bots = [pyspiel.make_uniform_random_bot(seat, seat) for seat in range(2)]

    def finished() -> Any:
        state = game.new_initial_state()
        pyspiel.evaluate_bots(state, bots, random.getrandbits(30))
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
        state, _ = env.reset()
        decisions = 0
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
    """One seat of PettingZoo's Leduc. Its opponent is random, which is cheaper than our learner's self-play."""

    def __init__(self) -> None:
        self.env = pettingzoo.make("aec", "classic/leduc_holdem_v4")
        self.observation_space = self.env.observation_space("player_0")["observation"]
        self.action_space = self.env.action_space("player_0")

    def _wait(self) -> bool:
        """Play the opponent's moves until it is the learner's turn. Returns whether the game has ended."""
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
    """Steps a second for MaskablePPO with its default settings, on one thread."""
    import torch
    from sb3_contrib import MaskablePPO

    torch.set_num_threads(1)
    model = MaskablePPO("MlpPolicy", LeducSeat(), device="cpu")
    began = time.perf_counter()
    return model.learn(steps).num_timesteps / (time.perf_counter() - began)
