"""Features: one vector per tile."""
