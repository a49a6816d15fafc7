"""Old Maid. Its rules and options are in docs/games/oldmaid.md."""

from parlour_envs.factory import aec_env, constructor

env = raw_env = constructor(aec_env, "oldmaid_v0")
