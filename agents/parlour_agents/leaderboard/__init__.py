"""Leaderboards: frozen suites, stored results, rankings and the site that shows them."""
