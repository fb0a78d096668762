"""Starting a study folder, empty or from one of the paper's datasets."""

from milrel.presets.start import PRESETS, start_study

__all__ = ["PRESETS", "start_study"]
