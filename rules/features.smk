rule encode_tiles:
    """Turn the tiles of a shard of slides into features."""
    input:
        plan.inputs("encode_tiles", after=["tile_slides", "fetch_encoder"]),
    output:
        receipt=plan.receipt("encode_tiles"),
    log:
        plan.log("encode_tiles"),
    conda:
        COMPUTE_ENV
    threads: 8
    resources:
        mem_mb=growing(8000),
        runtime=growing(720),
        gpu=plan.gpus,
    shell:
        RUN_STEP


rule import_features:
    """Convert features made elsewhere, so that they can be memory-mapped."""
    input:
        plan.inputs("import_features", after=["tile_slides"]),
    output:
        receipt=plan.receipt("import_features"),
    log:
        plan.log("import_features"),
    conda:
        CPU_ENV
    resources:
        mem_mb=growing(2000),
        runtime=growing(60),
        batch_turn=1,
    shell:
        RUN_STEP


rule gather_features:
    """Fail, naming each slide, if any has no features."""
    input:
        plan.inputs("gather_features", after=["encode_tiles", "import_features"]),
    output:
        receipt=plan.receipt("gather_features"),
    log:
        plan.log("gather_features"),
    localrule: True
    conda:
        CPU_ENV
    resources:
        mem_mb=growing(500),
        runtime=growing(10),
    shell:
        RUN_STEP
