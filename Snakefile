# slides -> tiles -> features -> training -> patch scores -> metrics -> paper and report

from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"
include: "rules/inputs.smk"
include: "rules/tiles.smk"
include: "rules/features.smk"
include: "rules/labels.smk"
include: "rules/train.smk"
include: "rules/metrics.smk"
include: "rules/paper.smk"
include: "rules/report.smk"


report: "rules/captions/study.rst"


onstart:
    plan.start()


onsuccess:
    plan.finish()


onerror:
    plan.fail()


# A target names every job that it rests on, so that Snakemake notices any of them that is missing.
TILES = ["draw_slides", "tile_slides"]
FEATURES = [*TILES, "fetch_encoder", "encode_tiles", "import_features", "gather_features"]
LABELS = [*TILES, "label_tiles", "gather_labels"]
TRAIN = [*FEATURES, "train_model", "score_model"]
METRICS = [*TRAIN, *LABELS, "score_baseline", "rate_model", "write_tables"]
PAPER = [*METRICS, "write_paper"]
REPORT = [*PAPER, "write_report"]


rule all:
    default_target: True
    input:
        target(*REPORT),


rule tiles:
    input:
        target(*TILES, "gather_tiles"),


rule features:
    input:
        target(*FEATURES),


rule labels:
    input:
        target(*LABELS),


rule train:
    input:
        target(*TRAIN),


rule metrics:
    input:
        target(*METRICS),


rule paper:
    input:
        target(*PAPER),


rule report:
    input:
        target(*REPORT),
