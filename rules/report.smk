rule write_report:
    """Write the report, with its slide viewer."""
    input:
        plan.inputs("write_report", after=["write_paper"]),
    output:
        receipt=plan.receipt("write_report"),
        page=plan.pattern(plan.layout.report / "index.html"),
    log:
        plan.log("write_report"),
    conda:
        CPU_ENV
    threads: 4
    resources:
        mem_mb=growing(3000),
        runtime=growing(60),
    shell:
        RUN_STEP
