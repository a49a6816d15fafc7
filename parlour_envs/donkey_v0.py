"""Donkey. Its rules and options are in docs/games/donkey.md."""

from functools import partial

from parlour_envs.factory import aec_env, make

env = raw_env = partial(aec_env, "donkey_v0")
parallel_env = partial(make, "donkey_v0")
