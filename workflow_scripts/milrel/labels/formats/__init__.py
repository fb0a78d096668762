"""One reader a file. Each has `NAME`, `SUFFIXES`, `recognises(path)` and `read(path, slide, tiles)`."""
