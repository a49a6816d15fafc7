"""Torch networks, and their export as agents."""
