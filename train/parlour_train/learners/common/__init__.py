"""The parts that several algorithms share."""
