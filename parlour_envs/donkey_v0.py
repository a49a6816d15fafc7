"""Donkey. Its rules and options are in docs/games/donkey.md."""

from parlour_envs.factory import aec_env, constructor, make

env = raw_env = constructor(aec_env, "donkey_v0")
parallel_env = constructor(make, "donkey_v0")
