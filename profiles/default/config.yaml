# Snakemake applies this to every run, beside any --profile.
# One bad slide or model should not idle the rest of a run that takes days.
keep-going: true
