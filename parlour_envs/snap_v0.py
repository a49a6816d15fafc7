"""Snap. Its rules and options are in docs/games/snap.md."""

from functools import partial

from parlour_envs.factory import aec_env, make

env = raw_env = partial(aec_env, "snap_v0")
parallel_env = partial(make, "snap_v0")
