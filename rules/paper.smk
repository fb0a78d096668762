rule write_paper:
    """Write the paper's tables, ANOVA and figures."""
    input:
        tables=plan.receipts("write_tables"),
        changes=plan.changes("write_paper"),
    output:
        plan.receipt("write_paper"),
    log:
        plan.log("write_paper"),
    conda:
        CPU_ENV
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
    shell:
        RUN_STEP
