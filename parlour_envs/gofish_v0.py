"""Go Fish. Its rules and options are in docs/games/gofish.md."""

from parlour_envs.factory import aec_env, constructor

env = raw_env = constructor(aec_env, "gofish_v0")
