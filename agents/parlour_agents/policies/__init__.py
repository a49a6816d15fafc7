"""Agents that choose without looking ahead: heuristics, our network, ONNX graphs and SB3 models."""
