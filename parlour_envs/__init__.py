"""Thirteen family card and dice games as multi-agent environments."""

from parlour_envs import (
    authors_v0,
    diamondclub_v0,
    diamondthief_v0,
    donkey_v0,
    ginpoker_v0,
    gofish_v0,
    myshipsails_v0,
    oldmaid_v0,
    pig_v0,
    slapjack_v0,
    snap_v0,
    spoons_v0,
    tuxedo_v0,
)
from parlour_envs.batches import Batch, Step
from parlour_envs.factory import aec_env, batch, make, register_all, single_agent
from parlour_envs.registry import GAMES, find_game
from parlour_envs.replays import from_replay

__version__ = "0.1.0"
__all__ = [
    "GAMES",
    "Batch",
    "Step",
    "aec_env",
    "authors_v0",
    "batch",
    "diamondclub_v0",
    "diamondthief_v0",
    "donkey_v0",
    "find_game",
    "from_replay",
    "ginpoker_v0",
    "gofish_v0",
    "make",
    "myshipsails_v0",
    "oldmaid_v0",
    "pig_v0",
    "single_agent",
    "slapjack_v0",
    "snap_v0",
    "spoons_v0",
    "tuxedo_v0",
]

register_all()
