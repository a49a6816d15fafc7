"""TableGame down against the agents, and watching them."""
