"""My Ship Sails. Its rules and options are in docs/games/myshipsails.md."""

from functools import partial

from parlour_envs.factory import aec_env, make

env = raw_env = partial(aec_env, "myshipsails_v0")
parallel_env = partial(make, "myshipsails_v0")
