"""Pretrained encoders: where they come from, and the network that each one is."""
