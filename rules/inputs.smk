rule draw_slides:
    """Draw synthetic slides and their annotations."""
    input:
        plan.inputs("draw_slides"),
    output:
        receipt=plan.receipt("draw_slides"),
    log:
        plan.log("draw_slides"),
    conda:
        CPU_ENV
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
    shell:
        RUN_STEP


rule fetch_encoder:
    """Fetch an encoder's weights. It runs where Snakemake does, so compute nodes need no internet."""
    input:
        plan.inputs("fetch_encoder"),
    output:
        receipt=plan.receipt("fetch_encoder"),
    log:
        plan.log("fetch_encoder"),
    localrule: True
    conda:
        CPU_ENV
    resources:
        mem_mb=growing(4000),
        runtime=growing(60),
    shell:
        RUN_STEP


checkpoint verify_inputs:
    """Read large inputs that were touched or copied, to learn whether they changed."""
    output:
        receipt=plan.receipt("verify_inputs"),
    log:
        plan.log("verify_inputs"),
    conda:
        CPU_ENV
    threads: 4
    resources:
        mem_mb=growing(1000),
        runtime=growing(240),
    shell:
        RUN_STEP
