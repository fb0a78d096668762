rule tile_slides:
    """Find the tissue of a shard of slides and lay the tiles."""
    input:
        plan.inputs("tile_slides", after=["draw_slides"]),
    output:
        receipt=plan.receipt("tile_slides"),
    log:
        plan.log("tile_slides"),
    conda:
        CPU_ENV
    threads: 2
    resources:
        mem_mb=growing(3000),
        runtime=growing(120),
        batch_turn=1,
    shell:
        RUN_STEP


rule gather_tiles:
    """Fail, naming each slide, if any could not be tiled."""
    input:
        plan.inputs("gather_tiles", after=["tile_slides"]),
    output:
        receipt=plan.receipt("gather_tiles"),
    log:
        plan.log("gather_tiles"),
    localrule: True
    conda:
        CPU_ENV
    resources:
        mem_mb=growing(500),
        runtime=growing(10),
    shell:
        RUN_STEP
