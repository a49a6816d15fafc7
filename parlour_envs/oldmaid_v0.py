"""Old Maid. Its rules and options are in docs/games/oldmaid.md."""

from functools import partial

from parlour_envs.factory import aec_env

env = raw_env = partial(aec_env, "oldmaid_v0")
