"""Slap Jack. Its rules and options are in docs/games/slapjack.md."""

from parlour_envs.factory import aec_env, constructor, make

env = raw_env = constructor(aec_env, "slapjack_v0")
parallel_env = constructor(make, "slapjack_v0")
