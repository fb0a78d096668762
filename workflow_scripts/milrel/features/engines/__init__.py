"""Ways to run an encoder. They agree within rounding, so the choice is one of speed alone."""
