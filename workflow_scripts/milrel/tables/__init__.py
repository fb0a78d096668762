"""The tables under `results/tables`, with their intervals and comparisons."""
