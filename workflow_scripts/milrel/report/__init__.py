"""The report that opens from disk, and heatmaps for QuPath."""
