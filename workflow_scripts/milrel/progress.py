"""Progress on long work, with a rate and the time left."""

import sys

from tqdm import tqdm


def progress_bar(description: str, total: int, unit: str) -> tqdm:
    """A bar that appears only once the work has lasted a while, and that writes little to a log."""
    interval = 1 if sys.stderr.isatty() else 30
    return tqdm(desc=description, total=total, unit=unit, delay=10, mininterval=interval, maxinterval=60)
