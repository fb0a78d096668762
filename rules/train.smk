rule train_model:
    """Train one candidate. It cannot see the test slides."""
    input:
        plan.inputs("train_model", after=["gather_features"], part="fit"),
    output:
        receipt=plan.receipt("train_model"),
    log:
        plan.log("train_model"),
    conda:
        COMPUTE_ENV
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(720),
        gpu=plan.gpus,
    shell:
        RUN_STEP


rule score_model:
    """Choose the weight decay on validation loss, and score the test slides with each seed."""
    input:
        plan.inputs("score_model", after=["train_model", "gather_features"]),
    output:
        receipt=plan.receipt("score_model"),
    log:
        plan.log("score_model"),
    conda:
        COMPUTE_ENV
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(240),
        gpu=plan.gpus,
    shell:
        RUN_STEP
