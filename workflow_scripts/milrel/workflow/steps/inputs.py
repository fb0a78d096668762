"""Steps that ready a study's inputs."""

from pathlib import Path

from milrel.hardware.prefetch import map_ahead
from milrel.progress import progress_bar
from milrel.workflow.context import Context
from milrel.workflow.recipes import encoder_config, recipe
from milrel.workflow.staleness import Staleness


def draw_slides(context: Context) -> list[Path]:
    from milrel.demo.slides import draw_slide

    return [file for slide in context.jobs.slides(context.job) for file in draw_slide(context.cohort, slide)]


def fetch_encoder(context: Context) -> list[Path]:
    from milrel.features import fetch

    encoder = encoder_config(context.study, context.job.get("encoder"))
    made_from = recipe(context.jobs, context.job) | {"weights": context.content_id(encoder.weights)}
    tile_size = context.study.config.tiles.size
    return fetch.fetch_encoder(encoder, tile_size, context.layout.encoder(encoder.name), made_from)


def verify_inputs(context: Context) -> list[Path]:
    """Read the inputs whose dates moved, so that the rest of the run knows which of them changed."""
    doubted, threads = Staleness(context.jobs).files_in_doubt(), context.compute.threads
    with progress_bar("Reading touched or copied inputs", len(doubted), "file") as progress:
        for _ in map_ahead(context.content_id, doubted, threads, ahead=2 * threads):
            progress.update()
    return []
