"""Slap Jack. Its rules and options are in docs/games/slapjack.md."""

from functools import partial

from parlour_envs.factory import aec_env, make

env = raw_env = partial(aec_env, "slapjack_v0")
parallel_env = partial(make, "slapjack_v0")
