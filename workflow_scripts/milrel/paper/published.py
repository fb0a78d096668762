"""What the paper printed in its Tables 1 to 6. These are the authors' results, and none of ours."""

import re

import numpy as np
import pandas as pd

from milrel.paper.rows import QUALITY

CITATION = (
    "Keshvarikhojasteh, Aubreville, Bertram, Pluim and Veta, Beyond accuracy: Quantifying the reliability "
    "of multiple instance learning for whole slide image classification, PLOS One 20(12), 2025, "
    "doi:10.1371/journal.pone.0337261"
)
# In the paper's order, by the names that the presets give them.
PAPER_DATASETS = {"camelyon16": "CAMELYON16", "catch": "CATCH", "tcga_brca": "TCGA BRCA"}

# MI, Spearman, AUPRC, AUC and F1 in hundredths, then millions of operations and thousands of parameters.
_PRINTED = {
    "camelyon16": """
        ABMIL                12±0   29±0   59±1   85±1   84±1     94    789
        CLAM                 12±1   29±2   59±2   86±1   85±1     94    791
        DTFD                 13±1   29±1   61±1   89±1   85±2    126   1053
        ACMIL/2              16±2   34±2   59±5   82±3   81±1     94    791
        MADMIL/2             13±0   31±0   61±0   86±1   85±1     79    658
        MAX-POOL              0±0    0±0   23±1   80±1   79±1     63    526
        MEAN-POOL               .      .      .   58±2   59±2     63    526
        ABMIL-ADD-ATT        13±0   32±1   62±1   86±1   83±2     95    789
        ABMIL-ADD-PATCH       4±0   24±1   48±1      .      .      .      .
        CLAM-ADD-ATT         12±1   29±1   60±2   87±1   83±2     95    791
        CLAM-ADD-PATCH        3±0   24±5   48±2      .      .      .      .
        DTFD-PATCH            4±0   29±2   53±1   89±1   85±2    126   1053
        ACMIL/2-ADD-ATT      17±1   35±1   62±2   79±2   81±1     95    791
        ACMIL/2-ADD-PATCH     3±0   -3±1   29±1      .      .      .      .
        MAX-POOL-INS          0±0    5±3   20±2  77±14  76±13     63    526
        MAX-POOL-INS-PATCH   15±6  29±15  55±20      .      .      .      .
        MEAN-POOL-INS        31±4   53±7   78±8   58±2   59±2     63    526
    """,
    "catch": """
        ABMIL                30±2   53±1   91±1   99±0   90±2     94    791
        CLAM                 32±1   54±0   91±0   99±0   88±1     94    798
        DTFD                 20±6   56±1   91±1  100±0   93±1    126   1842
        ACMIL/4              28±1   55±1   92±1  100±0   93±1     95    807
        MADMIL/2             30±1   55±0   92±0   99±0   90±2     79    660
        MAX-POOL              0±0   -5±0   65±0  100±0   94±2     63    528
        MEAN-POOL               .      .      .   98±0   81±2     63    528
        ABMIL-ADD-ATT        29±2   53±0   90±0   98±0   90±2     95    791
        ABMIL-ADD-PATCH       6±1   35±2   83±1      .      .      .      .
        CLAM-ADD-ATT         31±2   53±1   90±1   98±0   89±2     95    799
        CLAM-ADD-PATCH        7±0   35±1   83±1      .      .      .      .
        DTFD-PATCH            9±0   42±1   87±0  100±0   93±1    126   1842
        ACMIL/4-ADD-ATT      23±8   55±1   91±1   99±0   92±1     95    806
        ACMIL/4-ADD-PATCH    17±1   44±2   88±1      .      .      .      .
        MAX-POOL-INS          0±0    0±1   66±0   99±1   89±1     63    528
        MAX-POOL-INS-PATCH   29±1   47±6   88±3      .      .      .      .
        MEAN-POOL-INS        32±0   45±1   85±0   98±0   81±2     63    528
    """,
    "tcga_brca": """
        ABMIL                19±4   44±4   82±2   95±1   85±2     94    789
        CLAM                 18±1   48±1   84±1   95±1   84±1     94    791
        DTFD                 15±3   47±1   84±1   96±1   87±2    126   1053
        ACMIL/3              22±1   49±2   85±1   96±1   85±2     95    792
        MADMIL/3             22±2   49±3   85±2   97±1   85±4     74    615
        MAX-POOL              0±0   -6±0   61±0   93±0   80±2     63    526
        MEAN-POOL               .      .      .   98±1   86±2     63    526
        ABMIL-ADD-ATT        19±3  41±10   81±4   91±4   80±4     95    789
        ABMIL-ADD-PATCH       7±3   33±3   80±1      .      .      .      .
        CLAM-ADD-ATT         14±4   48±2   84±2   92±1   79±6     95    791
        CLAM-ADD-PATCH        6±2   29±4   79±0      .      .      .      .
        DTFD-PATCH            7±1   29±2   79±1   96±1   87±2    126   1053
        ACMIL/3-ADD-ATT      12±1  23±30  73±12   94±1   84±2     95    792
        ACMIL/3-ADD-PATCH     6±1   11±8   70±4      .      .      .      .
        MAX-POOL-INS          0±0    1±1   61±0   89±4   73±6     63    526
        MAX-POOL-INS-PATCH   24±4   45±4   84±2      .      .      .      .
        MEAN-POOL-INS        27±0   30±1   79±1   98±1   85±2     63    526
    """,
}


def published_results(dataset: str) -> pd.DataFrame:
    """The rows of one of `PAPER_DATASETS`, in the columns and units of `aggregate.mean_over_seeds`."""
    rows = []
    for line in _PRINTED[dataset].strip().splitlines():
        label, *quality, macs, parameters = line.split()
        row: dict[str, str | float] = {"row": label, "paper_row": re.sub(r"/\d", "", label)}
        for metric, cell in zip(QUALITY, quality, strict=True):
            mean, _, deviation = cell.partition("±")
            row |= {metric: _number(mean) / 100, f"{metric}_sd": _number(deviation) / 100}
        rows.append(row | {"macs": _number(macs) * 1e6, "parameters": _number(parameters) * 1e3})
    return pd.DataFrame(rows)


def _number(cell: str) -> float:
    return np.nan if cell in (".", "") else float(cell)
