"""Runs any game's rules: the referee, the loops over tables, events, and the enumeration of chance."""
