"""Fails unless two folders hold the same tables, within rounding."""

import sys
from pathlib import Path

import pandas as pd

TOLERANCE = 0.005  # figures are shown to two decimals
# MI counts tiles in 1,000 bins. In a bag of 70, one tile rounded over a bin's edge moves it by 0.02.
TOLERANCES = {"mi": 0.05, "mi_sd": 0.05}


def differences(one, other):
    """The largest difference in each numeric column. All else must be equal."""
    first, second = pd.read_csv(one), pd.read_csv(other)
    numeric = first.select_dtypes("number").columns
    pd.testing.assert_frame_equal(first.isna(), second.isna(), obj=one.name)
    pd.testing.assert_frame_equal(first.drop(columns=numeric), second.drop(columns=numeric), obj=one.name)
    return (first[numeric] - second[numeric]).abs().max().fillna(0)


if __name__ == "__main__":
    folders = [Path(argument) for argument in sys.argv[1:]]
    names = sorted({file.name for folder in folders for file in folder.glob("*.csv")})
    assert names, f"{folders[0]} holds no tables"
    too_large = []
    for name in names:
        gaps = differences(*(folder / name for folder in folders))
        print(
            f"{name}:",
            ", ".join(f"{column} {gap:.0e}" for column, gap in gaps.items() if gap > 1e-6) or "same",
        )
        too_large += [
            (name, column) for column, gap in gaps.items() if gap > TOLERANCES.get(column, TOLERANCE)
        ]
    assert not too_large, f"beyond rounding: {too_large}"
