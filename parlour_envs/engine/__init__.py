"""Runs the rules of any game: the referee, the compiled loops, the recording of events, and the listing of chance."""
