"""Synthetic slides, for the demo study."""
