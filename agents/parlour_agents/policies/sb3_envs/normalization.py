"""A frozen copy of the statistics in SB3's `VecNormalize`, or in Gymnasium's `NormalizeObservation`."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium.wrappers import NormalizeObservation

from parlour_agents.policies.samples import Arrays
from parlour_envs.core.records import Doubles

_NO_CLIP = float(np.finfo(np.float32).max)


class Scaling(NamedTuple):
    """One input becomes `(input - mean) / spread`, clipped to lie within `clip` of zero."""

    mean: Doubles
    spread: Doubles
    clip: float
    num_samples: float  # The number of observations from which the statistics were gathered.


Normalization = dict[str, Scaling]  # An input that is not scaled has no entry.


def is_normalizer(wrapper: Any) -> bool:
    """Whether a wrapper is one of the two. A subclass counts only if it scales with the library's own methods."""
    kind = type(wrapper)
    if getattr(kind, "observation", None) is NormalizeObservation.observation:
        return True
    methods = [getattr(kind, name, None) for name in ("normalize_obs", "_normalize_obs")]
    return all(getattr(method, "__module__", "").startswith("stable_baselines3.") for method in methods)


def normalization_of(normalizer: Any) -> Normalization:
    if isinstance(normalizer, NormalizeObservation):
        clip = _NO_CLIP
    elif normalizer.norm_obs:
        clip = min(float(normalizer.clip_obs), _NO_CLIP)
    else:
        return {}
    statistics = normalizer.obs_rms if isinstance(normalizer.obs_rms, dict) else {"observation": normalizer.obs_rms}
    normalization = {}
    for key, moments in statistics.items():
        spread = np.sqrt(np.array(moments.var, np.float64) + normalizer.epsilon)
        normalization[key] = Scaling(np.array(moments.mean, np.float64), spread, clip, moments.count)
    return normalization


def normalize(arrays: Arrays, normalization: Normalization) -> Arrays:
    scaled = dict(arrays)
    for key, (mean, spread, clip, _) in normalization.items():
        scaled[key] = ((arrays[key] - mean) / spread).clip(-clip, clip).astype(np.float32)
    return scaled
