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


rule all:
    default_target: True
    input:
        target("write_report"),


rule tiles:
    input:
        target("gather_tiles"),


rule features:
    input:
        target("gather_features"),


rule labels:
    input:
        target("gather_labels"),


rule train:
    input:
        target("score_model"),


rule metrics:
    input:
        target("write_tables"),


rule paper:
    input:
        target("write_paper"),


rule report:
    input:
        target("write_report"),
