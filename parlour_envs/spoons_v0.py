"""Spoons. Its rules and options are in docs/games/spoons.md."""

from functools import partial

from parlour_envs.factory import aec_env, make

env = raw_env = partial(aec_env, "spoons_v0")
parallel_env = partial(make, "spoons_v0")
