"""Authors. Its rules and options are in docs/games/authors.md."""

from parlour_envs.factory import aec_env, constructor

env = raw_env = constructor(aec_env, "authors_v0")
