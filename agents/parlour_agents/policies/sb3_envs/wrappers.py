"""List the wrappers of an SB3 model's env, and find out by experiment whether one changes what passes through it.

The experiment uses a copy of the wrapper, put round a stand-in for its env. The user's own env is never stepped.
"""

import contextlib
import copy
import re
from typing import Any

import gymnasium
import numpy as np

from parlour_agents.policies.samples import Arrays, as_env_observation
from parlour_envs.core.records import Bytes

# These wrappers of Gymnasium and SB3 leave observations and actions alone. Some write files, so they are not tried.
_HARMLESS = """
HumanRendering Monitor NormalizeReward OrderEnforcing PassiveEnvChecker RecordEpisodeStatistics RecordVideo
RenderCollection TimeLimit VecCheckNan VecMonitor VecVideoRecorder
""".split()  # noqa: SIM905


def wrapper_chains(vec_env: Any) -> list[list[Any]]:
    """Return the wrappers that may matter, outermost first. There is one list for each separate env of a `VecEnv`."""
    outer = []
    while "venv" in vars(vec_env):
        outer.append(vec_env)
        vec_env = vec_env.venv
    chains = []
    for env in vars(vec_env).get("envs", [None]):
        chain = list(outer)
        while isinstance(env, gymnasium.Wrapper):
            chain.append(env)
            env = env.env
        chains.append([wrapper for wrapper in chain if not _is_harmless(type(wrapper))])
    return chains


def _is_harmless(kind: type) -> bool:
    return kind.__name__ in _HARMLESS and kind.__module__.startswith(("gymnasium.", "stable_baselines3."))


def wrappers_in_other_processes(vec_env: Any) -> list[str]:
    """Name the wrappers that may matter inside a `SubprocVecEnv`. They cannot be fetched, since few can be pickled."""
    if "remotes" not in vars(vec_env.unwrapped):
        return []
    described = vec_env.env_method("__str__", indices=[0])[0]  # For example, "<Monitor<SeatEnv instance>>".
    names = re.findall(r"<(\w+)", described.partition("<parlour/")[0])
    return [name for name in names[:-1] if name not in _HARMLESS]


def what_it_changes(wrapper: Any, samples: Arrays, masks: Bytes) -> str | None:
    """Pass sample decisions through a wrapper. Return "observations", "actions" or "action masks" if it changes them.

    This runs the user's own code, which may raise anything.
    """
    is_vector = not isinstance(wrapper, gymnasium.Wrapper)
    inner = wrapper.venv if is_vector else wrapper.env
    stand_in = (_VecEnvStandIn if is_vector else _EnvStandIn)(inner, samples, masks)
    twin = _copy_round(wrapper, inner, stand_in)
    seen = twin.reset() if is_vector else twin.reset()[0]
    rng = np.random.default_rng(0)
    for _ in masks:
        if not _are_equal(seen, stand_in.current_observation()):
            return "observations"
        legal = stand_in.action_masks()
        if hasattr(type(twin), "action_masks") and not np.array_equal(twin.action_masks(), legal):
            return "action masks"
        action = (legal * (1 + rng.random(legal.shape))).argmax(axis=-1)
        stand_in.received_actions.clear()
        seen = twin.step(action.copy())[0]
        if not np.array_equal(stand_in.received_actions[0], action):
            return "actions"
    return None


def _copy_round(wrapper: Any, inner: Any, stand_in: Any) -> Any:
    """Copy a wrapper, with `stand_in` in place of its env. What cannot be copied, such as an open file, is shared."""
    twin = object.__new__(type(wrapper))
    for name, value in vars(wrapper).items():
        with contextlib.suppress(Exception):
            value = copy.deepcopy(value, {id(inner): stand_in, id(inner.unwrapped): stand_in, id(wrapper): twin})
        vars(twin)[name] = value
    return twin


def _are_equal(seen: Any, expected: Any) -> bool:
    if isinstance(expected, dict):
        return all(_are_equal(seen[key], expected[key]) for key in expected)
    return np.shape(seen) == expected.shape and np.allclose(seen, expected, rtol=1e-6, atol=1e-6)


class _EnvStandIn:
    """A Gymnasium env that shows the samples in turn, and never ends. It reads other attributes from the real env."""

    def __init__(self, real: Any, samples: Arrays, masks: Bytes) -> None:
        self._real = real
        self._samples = samples
        self._masks = masks
        self._steps = 0
        self.received_actions: list[Any] = []
        self.unwrapped = self
        self.np_random = np.random.default_rng(0)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real if hasattr(self._real, name) else self._real.unwrapped, name)

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self, name)

    def _rows(self) -> Any:
        return self._steps % len(self._masks)

    def current_observation(self) -> Any:
        return as_env_observation({key: array[self._rows()].copy() for key, array in self._samples.items()})

    def action_masks(self) -> Any:
        return self._masks[self._rows()] != 0

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self.action_masks().astype(np.int8), "illegal": False}

    def reset(self, **_: Any) -> Any:
        return self.current_observation(), self._info()

    def step_async(self, action: Any) -> None:
        self.received_actions.append(action)
        self._steps += 1

    def step(self, action: Any) -> Any:
        self.step_async(action)
        return self.step_wait()

    def step_wait(self) -> Any:
        return self.current_observation(), 0.0, False, False, self._info()


class _VecEnvStandIn(_EnvStandIn):
    """The same for an SB3 `VecEnv`, whose envs all show the same sample."""

    def _rows(self) -> Any:
        return np.full(self.num_envs, super()._rows())

    def reset(self, **_: Any) -> Any:
        return self.current_observation()

    def step_wait(self) -> Any:
        count = self.num_envs
        infos: list[dict[str, Any]] = [{} for _ in range(count)]
        return self.current_observation(), np.zeros(count, np.float32), np.zeros(count, bool), infos
