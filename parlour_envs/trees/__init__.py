"""The game trees of small games: visiting every position, and refusing a game that is too large."""
