"""Steps from stored scores to what users read."""

from pathlib import Path

from milrel.storage.atomic import write_text
from milrel.study.config import FLOOR
from milrel.workflow.context import Context
from milrel.workflow.recipes import recipe


def score_baseline(context: Context) -> list[Path]:
    from milrel.metrics.baselines import write_floor, write_yardstick

    dataset, encoder, model = context.job.values
    write = write_floor if model == FLOOR else write_yardstick
    return write(context.study, dataset, encoder, recipe(context.jobs, context.job))


def rate_model(context: Context) -> list[Path]:
    from milrel.metrics import step

    return step.rate_model(context.study, *context.job.values)


def write_tables(context: Context) -> list[Path]:
    from milrel.tables import display, step

    tables = step.write_tables(context.study)
    return [*tables, write_text(context.layout.leaderboard_text, display.format_leaderboard(context.layout))]


def write_paper(context: Context) -> list[Path]:
    from milrel.paper import step

    return step.write_paper(context.study)


def write_report(context: Context) -> list[Path]:
    from milrel.report import step

    return step.write_report(context.study, context.compute.threads)
