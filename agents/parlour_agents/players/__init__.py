"""Our own agents."""
