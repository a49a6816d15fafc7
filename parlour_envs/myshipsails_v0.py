"""My Ship Sails. Its rules and options are in docs/games/myshipsails.md."""

from parlour_envs.factory import aec_env, constructor, make

env = raw_env = constructor(aec_env, "myshipsails_v0")
parallel_env = constructor(make, "myshipsails_v0")
