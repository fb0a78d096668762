"""The study that a user describes: its config, manifests and splits."""
