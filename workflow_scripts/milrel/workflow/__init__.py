"""Between Snakemake and the stages: what each job depends on, whether it is done, and running it.

Snakemake itself imports `plan` and what that imports, which therefore need only pydantic and PyYAML.
"""
