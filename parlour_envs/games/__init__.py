"""One file for each game, or for each family of games that share their rules."""

from parlour_envs.games.authors import AUTHORS
from parlour_envs.games.diamondclub import DIAMONDCLUB
from parlour_envs.games.diamondthief import DIAMONDTHIEF
from parlour_envs.games.donkey import DONKEY, PIG, SPOONS
from parlour_envs.games.ginpoker import GINPOKER
from parlour_envs.games.gofish import GOFISH
from parlour_envs.games.myshipsails import MYSHIPSAILS
from parlour_envs.games.oldmaid import OLDMAID
from parlour_envs.games.slapjack import SLAPJACK, SNAP
from parlour_envs.games.tuxedo import TUXEDO

ALL = (
    *(GOFISH, AUTHORS, TUXEDO, GINPOKER, OLDMAID, DIAMONDCLUB, DIAMONDTHIEF),
    *(DONKEY, PIG, SPOONS, MYSHIPSAILS, SLAPJACK, SNAP),
)
