"""The step of each rule. It returns the files that it made or kept.

A step imports its stage when it runs, so that a job pays only for the libraries that it uses.
"""

from collections.abc import Callable
from pathlib import Path

from milrel.workflow.context import Context
from milrel.workflow.steps import gather, inputs, models, slides, summaries

STEPS: dict[str, Callable[[Context], list[Path]]] = {
    step.__name__: step
    for step in (
        *(inputs.draw_slides, inputs.fetch_encoder, inputs.verify_inputs),
        *(slides.tile_slides, slides.encode_tiles, slides.import_features, slides.label_tiles),
        *(gather.gather_tiles, gather.gather_features, gather.gather_labels),
        *(models.train_model, models.score_model),
        *(summaries.score_baseline, summaries.rate_model),
        *(summaries.write_tables, summaries.write_paper, summaries.write_report),
    )
}
