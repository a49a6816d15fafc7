"""Matches between agents, their statistics, and learning curves."""
