"""Diamond Thief. Its rules and options are in docs/games/diamondthief.md."""

from parlour_envs.factory import aec_env, constructor

env = raw_env = constructor(aec_env, "diamondthief_v0")
