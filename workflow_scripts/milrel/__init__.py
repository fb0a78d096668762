"""milrel measures whether whole-slide MIL models look where pathologists do."""

__version__ = "0.1.0"
