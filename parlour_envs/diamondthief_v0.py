"""Diamond Thief. Its rules and options are in docs/games/diamondthief.md."""

from functools import partial

from parlour_envs.factory import aec_env

env = raw_env = partial(aec_env, "diamondthief_v0")
