PAPER_FOLDER = plan.pattern(plan.layout.paper)


rule write_paper:
    """Write the paper's tables, ANOVA and figures."""
    input:
        plan.inputs("write_paper", after=["write_tables"]),
    output:
        receipt=plan.receipt("write_paper"),
        tables=report(
            [f"{PAPER_FOLDER}/table{n}.csv" for n in range(1, 10)],
            caption="captions/paper_table.rst",
            category="Paper",
        ),
        anova=report(f"{PAPER_FOLDER}/anova.csv", caption="captions/anova.rst", category="Paper"),
        bars=report(plan.bar_figures, caption="captions/bars.rst", category="Paper"),
    log:
        plan.log("write_paper"),
    conda:
        CPU_ENV
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
    shell:
        RUN_STEP
