"""Fails unless two folders hold the same tables, within rounding."""

import sys
from pathlib import Path

import pandas as pd

TOLERANCE = 1e-3


def compare_tables(one, other):
    """The largest difference in each table."""
    names = sorted({file.name for folder in (one, other) for file in folder.glob("*.csv")})
    assert names, f"{one} holds no tables"
    differences = {}
    for name in names:
        first, second = pd.read_csv(one / name), pd.read_csv(other / name)
        pd.testing.assert_frame_equal(first, second, rtol=0, atol=TOLERANCE, obj=name)
        gaps = first.select_dtypes("number") - second.select_dtypes("number")
        differences[name] = gaps.abs().fillna(0).to_numpy().max(initial=0)
    return differences


if __name__ == "__main__":
    for name, difference in compare_tables(*map(Path, sys.argv[1:])).items():
        print(f"{name}: largest difference {difference:.1e}")
