"""Pig. Its rules and options are in docs/games/pig.md."""

from parlour_envs.factory import aec_env, constructor, make

env = raw_env = constructor(aec_env, "pig_v0")
parallel_env = constructor(make, "pig_v0")
