"""Diamond Club. Its rules and options are in docs/games/diamondclub.md."""

from functools import partial

from parlour_envs.factory import aec_env

env = raw_env = partial(aec_env, "diamondclub_v0")
