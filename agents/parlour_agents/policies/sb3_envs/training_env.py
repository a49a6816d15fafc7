"""Work out how an SB3 model's observations were made in training, or refuse the model with the reason.

A model in memory has its env. A saved model has lost its env, and keeps only two traces of it: the observation space,
which our envs mark, and the last observations. A model may also have been loaded with an env that it never trained in.
"""

from typing import Any

import numpy as np

from parlour_agents.policies.samples import Arrays, as_arrays, sample_decisions
from parlour_agents.policies.sb3_envs.normalization import Normalization, is_normalizer, normalization_of, normalize
from parlour_agents.policies.sb3_envs.wrappers import what_it_changes, wrapper_chains, wrappers_in_other_processes
from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed, brief
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import ObservationOptions, mark_of

_SETTLE_WRAPPERS = (
    "Pass normalizer=, with the VecNormalize or NormalizeObservation that the model was trained under, "
    "or normalizer=False if no wrapper changed its observations or actions."
)


class TrainingEnv:
    """What can be known of the env in which a model was trained. `model` may also be a bare policy."""

    def __init__(self, model: Any, game: Game) -> None:
        self.model = model
        self.game = game
        self.policy = getattr(model, "policy", model)
        space = self.policy.observation_space
        self.boxes = dict(getattr(space, "spaces", {"observation": space}))
        self.mark = mark_of(space)
        self.events = self.boxes["events"].shape[0] if "events" in self.boxes else 0
        self.env: Any = getattr(model, "env", None)
        self.chains = [[]] if self.env is None else wrapper_chains(self.env)
        self.is_our_env = self.env is not None and self.env.has_attr("observation_options")
        last = getattr(model, "_last_obs", None)  # SB3 clears this whenever a model is given another env.
        self.last_seen: Arrays | None = last if last is None or isinstance(last, dict) else {"observation": last}
        self.has_trained_in_env = self.is_our_env and last is not None

    def check_spaces(self) -> None:
        game = self.game
        shapes = {key: box.shape for key, box in self.boxes.items()}
        game_shapes = {key: box.shape for key, box in ObservationOptions(self.events).boxes(game).items()}
        num_actions = getattr(self.policy.action_space, "n", None)
        if shapes == game_shapes and num_actions == game.actions:
            return
        found = " and ".join(map(str, shapes.values()))
        expected = " and ".join(map(str, game_shapes.values()))
        wrappers = ", ".join(type(wrapper).__name__ for wrapper in self.chains[0])
        hint = f" An agent cannot reshape them as its env's wrappers may do: {wrappers}." if wrappers else ""
        raise InputError(
            f"That model has observations of shape {found} and {num_actions} actions, "
            f"but {game.title} has {expected} and {game.actions}.{hint}"
        )

    def memory(self, given: Any) -> bool:
        """Return the observation option `memory` with which the model was trained."""
        given = Allowed("", bool, optional=True).check("memory", given)
        signs = set()
        if self.is_our_env:
            signs.add(self.env.get_attr("observation_options", [0])[0].memory)
        if not self.has_trained_in_env:
            if self.mark:
                signs.add(self.mark["memory"])
            if self._last_saw_memory():
                signs.add(True)
        if given is not None:
            if signs == {not given}:
                raise InputError(f"That model's env has memory={not given}, not {given}.")
            return given
        if len(signs) == 1:
            return signs.pop()
        if not any(field.remembers for field in self.game.layout.fields.values()):
            return True
        raise InputError(
            "Parlour cannot tell whether that model was trained with the fields of the observation that remember. "
            "Pass memory=False if its env was made with memory=False, and otherwise pass memory=True."
        )

    def _last_saw_memory(self) -> bool:
        if self.last_seen is None:
            return False
        forgotten = np.array(self.last_seen["observation"], np.float32)
        self.game.layout.forget(forgotten)
        return not np.allclose(forgotten, self.last_seen["observation"])

    def check_forced_moves(self) -> None:
        """Refuse a recurrent model whose state was also moved on by forced moves, which no agent is asked for."""
        signs = set()
        if self.is_our_env:  # Only `vec_env` is itself the `VecEnv`. Copies of `single_agent` are held inside one.
            signs.add(not hasattr(self.env.unwrapped, "observation_options"))
        if self.mark and not self.has_trained_in_env:
            signs.add(self.mark["shows_forced_moves"])
        if True in signs:
            raise InputError(
                "That recurrent model was trained on single_agent, where its LSTM also read the forced moves. An agent "
                "is not asked for forced moves, so it would play differently. Train on parlour_train.vec_env instead."
            )
        if not signs:
            raise InputError(
                "Parlour cannot tell whether that recurrent model's LSTM read the forced moves, which an agent is not "
                "asked for. If it was trained on parlour_train.vec_env, load it with such an env: load(path, env=...)."
            )

    def normalization(self, given: Any) -> Normalization:
        """Return the scaling of the model's inputs, and refuse a model whose wrappers do anything else to them."""
        if not (given is None or given is False or is_normalizer(given)):
            raise InputError(f"normalizer must be a VecNormalize, a NormalizeObservation or False, not {brief(given)}.")
        normalizers = self._normalizers()
        if given is False and normalizers:
            raise InputError(f"That model's env has a {type(normalizers[0]).__name__}, so normalizer cannot be False.")
        if given is None and len(normalizers) > 1:
            raise InputError(
                f"Each of that model's {len(normalizers)} envs has a NormalizeObservation with statistics of its own. "
                "Pass one of them as normalizer=, or train under one VecNormalize."
            )
        doubt = self._try_wrappers()
        if given is None and not normalizers:
            doubt = doubt or self._sign_of_lost_wrapper()
        if doubt and given is None:
            raise InputError(f"{doubt} {_SETTLE_WRAPPERS}")
        if given is False or (given is None and not normalizers):
            return {}
        normalization = normalization_of(normalizers[0] if given is None else given)
        if normalization and not normalizers and self.has_trained_in_env and not doubt:
            raise InputError("That model was trained in its env with no normaliser, so leave out normalizer=.")
        self._check_statistics(normalization)
        return normalization

    def _normalizers(self) -> list[Any]:
        """Return the distinct wrappers that normalise observations. Each env may have at most one."""
        distinct: dict[int, Any] = {}
        for chain in self.chains:
            found = [wrapper for wrapper in chain if is_normalizer(wrapper) and normalization_of(wrapper)]
            if len(found) > 1:
                names = " and ".join(type(wrapper).__name__ for wrapper in found)
                raise InputError(f"That model's observations are normalised by {names}. An agent can have only one.")
            distinct |= {id(wrapper): wrapper for wrapper in found}
        return list(distinct.values())

    def _check_statistics(self, normalization: Normalization) -> None:
        for key, scaling in normalization.items():
            if key not in self.boxes or scaling.mean.shape != self.boxes[key].shape:
                raise InputError("That normaliser was made for other observations than those of the model.")
            if scaling.num_samples < 1 and getattr(self.model, "num_timesteps", 0) > 0:
                raise InputError(
                    "That normaliser is new, so it is not the one that the model was trained under. "
                    "Pass normalizer=VecNormalize.load(path, env)."
                )

    def _try_wrappers(self) -> str | None:
        """Refuse a wrapper that changes observations or actions. Return a doubt about any that cannot be tried."""
        names = [] if self.env is None else wrappers_in_other_processes(self.env)
        doubt = f"Parlour cannot try the wrapper {names[0]}, which is in another process." if names else None
        if not self.chains[0]:
            return doubt
        observations, masks, events = sample_decisions(self.game, ObservationOptions(self.events))
        observations[-1] = 1  # Once normalised, this row is extreme, and so shows whether a wrapper clips.
        samples = as_arrays(observations, events)
        for wrapper in reversed(self.chains[0]):
            name = type(wrapper).__name__
            if is_normalizer(wrapper):
                samples = normalize(samples, normalization_of(wrapper))
                continue
            try:
                changed = what_it_changes(wrapper, samples, masks)
            except Exception as error:  # This runs the user's own code, which may raise anything.
                doubt = f"Parlour could not try the wrapper {name} ({type(error).__name__}: {error})."
                continue
            if changed == "action masks":  # A wrapper may read its masks from the real table, and not from the samples.
                doubt = f"The wrapper {name} seems to change the action masks."
            elif changed:
                raise InputError(
                    f"The wrapper {name} changes that model's {changed}, and an agent cannot do the same. Train "
                    "without the wrapper. To change observations, use the policy's features extractor."
                )
        return doubt

    def _sign_of_lost_wrapper(self) -> str | None:
        """Say why the model may have been trained under a wrapper that it no longer has, if there is any reason."""
        if self.policy is self.model:
            return "A policy without its model does not show which wrappers it was trained under."
        game_boxes = ObservationOptions(self.events).boxes(self.game)
        if not self.is_our_env and self.boxes != game_boxes:
            return "A wrapper changed that model's observation space, as NormalizeObservation does."
        if self.last_seen is None:
            if getattr(self.model, "_last_original_obs", None) is None:
                return None
            if hasattr(self.policy, "q_net"):  # Training gives a DQN that attribute even with no VecNormalize.
                return "A DQN that was given a new env does not show whether it was trained under a VecNormalize."
            return "That model was trained under a VecNormalize, which it no longer has."
        is_within_bounds = all(
            (box.low <= self.last_seen[key]).all() and (self.last_seen[key] <= box.high).all()
            for key, box in game_boxes.items()
        )
        if not is_within_bounds or self._has_lost_its_flags(self.last_seen["observation"]):
            return "That model was trained on changed observations, such as those of a VecNormalize that it has lost."
        return None

    def _has_lost_its_flags(self, last_observations: Any) -> bool:
        """In most games every observation has some flag that is exactly 1. After any scaling, none is."""
        if (last_observations == 1).any():
            return False
        observations, _, _ = sample_decisions(self.game, ObservationOptions(memory=False))
        return bool((observations == 1).any(axis=1).all())
