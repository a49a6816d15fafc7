"""Every position of a small game: the walk through them, and the limits of what is small."""
