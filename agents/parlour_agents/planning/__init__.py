"""Agents that search: they try moves in resampled worlds before they choose."""
