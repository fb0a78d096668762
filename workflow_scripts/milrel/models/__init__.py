"""MIL models. Each file in `architectures` is one, known by its file name."""
