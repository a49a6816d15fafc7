"""Tuxedo. Its rules and options are in docs/games/tuxedo.md."""

from parlour_envs.factory import aec_env, constructor

env = raw_env = constructor(aec_env, "tuxedo_v0")
