"""Patch scores: applying trained models to slides."""
