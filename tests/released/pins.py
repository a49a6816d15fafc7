"""Measurements of behaviour that a release fixes. They use public names alone, so they run on any release."""

import hashlib

import numpy as np
from helpers import move, movers, over

import parlour_agents
import parlour_envs


def _nth_move(mask, number, shy):
    """Arithmetic chooses, so that no library's version can change the move. A shy seat avoids its last choice."""
    choices = np.flatnonzero(mask).tolist()
    choices = (choices[:-1] or choices) if shy else choices
    return choices[(number * 2_654_435_761 >> 7) % len(choices)]


def game_digest(name, options):
    """Every seat's observations, masks and rewards, and `state()`, over two whole games."""
    digest, env = hashlib.sha256(), parlour_envs.make(name, **options)
    for seed in (11, None):
        env.reset(seed=seed)
        number = 0
        while True:
            seen = {agent: env.observe(agent) for agent in env.possible_agents}
            for array in [env.state(), *(each[key] for each in seen.values() for key in sorted(each))]:
                digest.update((array + 0).tobytes())
            if over(env):
                break
            number, actions = number + 1, []
            for column, agent in enumerate(movers(env)):
                mask, shy = seen[agent]["action_mask"], env.game.simultaneous and (number + 2 * column) % 5
                actions.append(_nth_move(mask, 13 * number + column, shy))
                if "on_illegal" in options and options["on_illegal"] != "raise" and number % 7 == 3:
                    actions[-1] = int(mask.argmin())
            digest.update((np.round(move(env, actions), 9) + 0.0).tobytes())
        digest.update(repr((number, env.position(), env.replay()["checksum"])).encode())
    return digest.hexdigest()[:16]


def policy_sample(agent):
    """The mean action of a trained agent's policy in each of a few positions."""
    games = parlour_envs.batch(agent.game, 3)
    step, means = games.reset(seeds=[1, 2, 3]), []
    for number in range(12):
        chances = agent.probabilities(step.observation[:, 0], step.action_mask[:, 0])
        means.append(round(float((chances @ np.arange(agent.game.actions)).mean()), 5))
        step = games.step([[_nth_move(mask, number, number % 4) for mask in game] for game in step.action_mask])
    return means


def match_results():
    methods = {"a": ["heuristic", "random"], "b": "random", "c": ["heuristic", "ismcts:5"]}
    return [
        parlour_agents.match("gofish", methods, deals=30, seed=4).as_json(),
        parlour_agents.match("tuxedo", ["heuristic", "random"], deals=1100, options={"deals": 1}).as_json(),
    ]
