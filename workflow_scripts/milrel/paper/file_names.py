"""The names of the paper's files. The rules need them too, so this imports nothing heavy."""

from collections.abc import Iterable

BAR_FIGURE = 8


def name_for_encoder(name: str, encoder: str, encoders: Iterable[str]) -> str:
    """The file name of an output that is written once for each of `encoders`."""
    return name if set(encoders) == {encoder} else f"{name}-encoder-{encoder}"


def bar_figure_name(encoder: str, encoders: Iterable[str]) -> str:
    return name_for_encoder(f"fig{BAR_FIGURE}", encoder, encoders)
