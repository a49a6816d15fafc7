"""A run is one training of one agent, in one folder. Start with `run.py`, which uses the other modules here."""
