"""Spoons. Its rules and options are in docs/games/spoons.md."""

from parlour_envs.factory import aec_env, constructor, make

env = raw_env = constructor(aec_env, "spoons_v0")
parallel_env = constructor(make, "spoons_v0")
