rule label_tiles:
    """Measure how much of each tile the annotation covers."""
    input:
        plan.inputs("label_tiles", after=["tile_slides"]),
    output:
        receipt=plan.receipt("label_tiles"),
    log:
        plan.log("label_tiles"),
    conda:
        CPU_ENV
    resources:
        mem_mb=growing(2000),
        runtime=growing(60),
        batch_turn=1,
    shell:
        RUN_STEP


rule gather_labels:
    """Fail, naming each slide, if any could not be labelled."""
    input:
        plan.inputs("gather_labels", after=["label_tiles"]),
    output:
        receipt=plan.receipt("gather_labels"),
    log:
        plan.log("gather_labels"),
    localrule: True
    conda:
        CPU_ENV
    resources:
        mem_mb=growing(500),
        runtime=growing(10),
    shell:
        RUN_STEP
