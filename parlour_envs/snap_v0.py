"""Snap. Its rules and options are in docs/games/snap.md."""

from parlour_envs.factory import aec_env, constructor, make

env = raw_env = constructor(aec_env, "snap_v0")
parallel_env = constructor(make, "snap_v0")
