rule score_baseline:
    """Score the test slides at random (the floor), or with a supervised classifier (the yardstick)."""
    input:
        features=plan.receipts("gather_features"),
        labels=plan.receipts("gather_labels"),
        changes=plan.changes("score_baseline"),
    output:
        receipt=plan.receipt("score_baseline"),
    log:
        plan.log("score_baseline"),
    conda:
        CPU_ENV
    resources:
        mem_mb=growing(2000),
        runtime=growing(60),
        batch_turn=1,
    shell:
        RUN_STEP


rule rate_model:
    """Compare one model's patch scores with the patch labels."""
    input:
        scores=plan.receipts("score_model", "score_baseline"),
        labels=plan.receipts("gather_labels"),
        changes=plan.changes("rate_model"),
    output:
        receipt=plan.receipt("rate_model"),
    log:
        plan.log("rate_model"),
    conda:
        CPU_ENV
    resources:
        mem_mb=growing(2000),
        runtime=growing(60),
        batch_turn=1,
    shell:
        RUN_STEP


rule write_tables:
    """Write the leaderboard and the tables behind it."""
    input:
        metrics=plan.receipts("rate_model"),
        changes=plan.changes("write_tables"),
    output:
        receipt=plan.receipt("write_tables"),
        leaderboard=report(
            plan.pattern(plan.layout.table("leaderboard")),
            caption="captions/leaderboard.rst",
            category="Reliability",
        ),
        slides=report(
            plan.pattern(plan.layout.table("slides")), caption="captions/slides.rst", category="Reliability"
        ),
        skipped=report(
            plan.pattern(plan.layout.table("skipped")),
            caption="captions/skipped.rst",
            category="Reliability",
        ),
    log:
        plan.log("write_tables"),
    conda:
        CPU_ENV
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
    shell:
        RUN_STEP
