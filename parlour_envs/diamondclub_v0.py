"""Diamond Club. Its rules and options are in docs/games/diamondclub.md."""

from parlour_envs.factory import aec_env, constructor

env = raw_env = constructor(aec_env, "diamondclub_v0")
