"""The Parlour code that run.py times. A real decision is a decision with at least two legal actions."""

import functools
import random
import tempfile
import tracemalloc
from typing import Any

import numpy as np
from timing import Work

import parlour_envs


@functools.cache
def real_share(name: str, **options: Any) -> float:
    """The share of movers that have a real decision in random play. Counting is kept out of the timed loop."""
    games = parlour_envs.batch(name, 128, seed=1, **options)
    games.reset()
    return float(np.mean([games.step(games.random_actions()).action_mask.sum(axis=2) > 1 for _ in range(1500)]))


def batch(name: str, num_envs: int = 1024, threads: int = 1, copy: bool = True, **options: Any) -> Work:
    """One step of a batch, with random actions."""
    games = parlour_envs.batch(name, num_envs, seed=0, threads=threads, copy=copy, **options)
    decisions = num_envs * games.movers * real_share(name, **options)
    games.reset()

    def work() -> float:
        games.step(games.random_actions())
        if games.observation_options.events:
            games.events()
        return decisions

    return work


def filling(name: str, num_envs: int) -> Work:
    """Only filling a batch's output arrays, which is the fastest that this machine could step the batch."""
    games = parlour_envs.batch(name, num_envs, seed=0)
    arrays = [array.view(np.uint8) for array in games.reset()]
    decisions = num_envs * games.movers * real_share(name)

    def work() -> float:
        for array in arrays:
            array.fill(0)
        return decisions

    return work


def aec_game(env: Any) -> Work:
    """One random game in a PettingZoo AEC env, from Parlour or from another library."""

    def work() -> float:
        env.reset()
        decisions = 0
        for _ in env.agent_iter():
            seen, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                legal = seen["action_mask"].nonzero()[0].tolist()
                decisions += len(legal) > 1
                env.step(random.choice(legal))
        return decisions

    env.reset(seed=0)
    return work


def single(name: str, **options: Any) -> Work:
    """One random game in a single env, through the game's native API."""
    env: Any = parlour_envs.make(name, **options)
    if not env.game.simultaneous:
        return aec_game(env)

    def work() -> float:
        seen, _ = env.reset()
        decisions = 0
        while env.agents:
            actions = {}
            for agent, each in seen.items():
                legal = each["action_mask"].nonzero()[0].tolist()
                decisions += len(legal) > 1
                actions[agent] = random.choice(legal)
            seen = env.step(actions)[0]
        return decisions

    env.reset(seed=0)
    return work


def playouts() -> tuple[Work, float]:
    """Whole games of Go Fish under OpenSpiel's rules, including the deal, and their mean number of moves."""
    games = parlour_envs.batch(
        "gofish", 256, seed=0, num_players=2, ending="all_books", again_on_asked=True, copy=False
    )

    def work() -> float:
        games.reset()
        games.play_out()
        return games.num_envs

    lengths = []
    for _ in range(8):
        work()
        lengths.append(games.tables["steps"].mean())
    return work, float(np.mean(lengths))


def memory_ratio() -> float:
    """The peak memory of 100,000 games of Go Fish, divided by the size of their states and one set of outputs."""
    tracemalloc.start()
    games = parlour_envs.batch("gofish", 100_000, seed=0)
    step = games.reset()
    for _ in range(3):
        step = games.step(games.random_actions())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / (games.tables.nbytes + sum(array.nbytes for array in step))


def training(steps: int) -> float:
    """Learner steps a second with Go Fish's preset, on one thread."""
    import parlour_train

    with tempfile.TemporaryDirectory() as folder:
        settings: dict[str, Any] = {"steps": steps, "imitate": 0, "evaluations": 2, "eval_deals": 2, "threads": 1}
        agent = parlour_train.train("gofish", out=folder, quiet=True, **settings).agent
        *_, half, whole = agent.about["training"]["progress"]
    return (whole["steps"] - half["steps"]) / (whole["seconds"] - half["seconds"])
