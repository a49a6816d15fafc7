"""Gin Poker. Its rules and options are in docs/games/ginpoker.md."""

from parlour_envs.factory import aec_env, constructor

env = raw_env = constructor(aec_env, "ginpoker_v0")
