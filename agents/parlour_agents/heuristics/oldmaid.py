"""Old Maid has no skill, so any place will do."""

from parlour_agents.heuristics.common import any_legal
from parlour_envs.core.jit import rule
from parlour_envs.core.records import Bytes
from parlour_envs.games.oldmaid import View


@rule
def choose(view: View, mask: Bytes, luck: int) -> int:
    return any_legal(mask, luck)
