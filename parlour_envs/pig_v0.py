"""Pig. Its rules and options are in docs/games/pig.md."""

from functools import partial

from parlour_envs.factory import aec_env, make

env = raw_env = partial(aec_env, "pig_v0")
parallel_env = partial(make, "pig_v0")
