rule score_baseline:
    """Score the test slides at random (the floor), or with a supervised classifier (the yardstick)."""
    input:
        plan.inputs("score_baseline", after=["gather_features", "gather_labels"]),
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
        plan.inputs("rate_model", after=["score_model", "score_baseline", "gather_labels"]),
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
        plan.inputs("write_tables", after=["rate_model"]),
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
