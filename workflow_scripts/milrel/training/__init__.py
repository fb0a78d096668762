"""Training: one loop for every model, and the choice among its results."""
