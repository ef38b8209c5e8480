"""Flax Linen modules, and the layers that they are built from."""
