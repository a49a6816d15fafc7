"""Parlour's own games. Games with nearly the same rules, such as Donkey, Pig and Spoons, share a folder.

Each folder has the same files:

- `table.py`: the options, the state of a game, and what the players remember.
- `rules.py`: the rules, and the events that they tell to the players.
- `observation.py`: what a seat observes, and how to resample what it cannot see.
- `presentation.py`: what people and language models see and read, including the words for the browser.
- `heuristic.py`: a hand-written player.
- `__init__.py`: the `Game`, which ties them together.

A new house rule changes `table.py`, `rules.py` and `presentation.py`. A small game can be one file, as `oldmaid.py` is.
"""

# Each is `module:attribute`. After adding a game or an option, run scripts/write_stubs.py.
OURS = (
    "gofish:GOFISH",
    "authors:AUTHORS",
    "tuxedo:TUXEDO",
    "ginpoker:GINPOKER",
    "oldmaid:OLDMAID",
    "diamondclub:DIAMONDCLUB",
    "diamondthief:DIAMONDTHIEF",
    "donkey:DONKEY",
    "donkey:PIG",
    "donkey:SPOONS",
    "myshipsails:MYSHIPSAILS",
    "slapjack:SLAPJACK",
    "slapjack:SNAP",
)
