"""`parlour leaderboard`. Start at `build.py`, which calls the other modules in this order:

- `suites.py` reads what is to be played: the options, the deals and the panel of opponents.
- `tournament.py` plays those games, and `store.py` keeps their scores on disk.
- `results.py` turns the scores into JSON data, with help from `ranks.py` and `exploits.py`.
- `site.py` writes that data as web pages, with `charts.py` and `downloads.py`.
"""
