"""The documents that people write, and the tables that they read."""
