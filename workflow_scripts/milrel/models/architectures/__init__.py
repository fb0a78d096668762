"""One model a file: its last class."""
