"""The paper's settings, as a commented config for any of its datasets."""

from collections.abc import Sequence
from textwrap import fill, indent

from milrel.presets.download import Dataset
from milrel.study.config import PAPER_MODELS

# Attention heads of ACMIL and of MADMIL.
_HEADS = {"camelyon16": (2, 2), "catch": (4, 2), "tcga_brca": (3, 3)}

_CONFIG = """\
# The paper's study. Paths are relative to this file. `milrel check` checks it; `milrel run` runs it.
results: results

datasets:
{datasets}
encoders: [resnet50]
{models}
seeds: [1, 2, 3, 4, 5]

tiles: {{size: 256, mpp: 0.5}}  # 20x

training:
  epochs: 50
  learning_rate: 1.0e-4
  # The authors' grid. Every model and seed is trained once per value, so a shorter list is quicker.
  weight_decay: [1.0e-8, 1.0e-7, 1.0e-6, 1.0e-5, 1.0e-4, 1.0e-3, 1.0e-2, 0.1, 0.2]
"""


def manifest_name(dataset: Dataset) -> str:
    return f"{dataset.name}.csv"


def config_text(datasets: Sequence[Dataset]) -> str:
    models = fill(f"models: [{', '.join(PAPER_MODELS)}]", width=80, subsequent_indent=" " * len("models: ["))
    return _CONFIG.format(datasets="".join(map(_dataset_text, datasets)), models=models)


def _dataset_text(dataset: Dataset) -> str:
    acmil, madmil = _HEADS[dataset.name]
    keys = (
        f"manifest: {manifest_name(dataset)}\n{dataset.settings}"
        "model_options:  # attention heads, as in the paper\n"
        f"  acmil: {{heads: {acmil}}}\n"
        f"  acmil_add: {{heads: {acmil}}}\n"
        f"  madmil: {{heads: {madmil}}}\n"
    )
    return f"  {dataset.name}:\n{indent(keys, '    ')}"
