"""Our games. Each is a module or a package, which a family of games with the same rules shares."""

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
