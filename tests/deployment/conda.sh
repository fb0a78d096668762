#!/usr/bin/env bash
# Runs a study with and without --use-conda, and compares the two.
source "$(dirname "$0")/common.sh"
enter_scratch_folder
export SNAKEMAKE_CONDA_PREFIX=$scratch/envs CONDA_REGISTER_ENVS=false

if ! command -v conda >/dev/null; then
    command -v micromamba >/dev/null || die "this check needs conda or micromamba"
    say "Installing conda"
    export CONDA_PKGS_DIRS=$scratch/packages
    HOME=$scratch micromamba create --yes --quiet --root-prefix "$scratch/mamba" --prefix "$scratch/conda" \
        --override-channels --channel conda-forge 'conda>=24.7.1'
    PATH=$scratch/conda/condabin:$PATH
fi

say "Building the environments"
run_study with-conda --use-conda --conda-create-envs-only

say "Running with conda"
# A decoy among the user's own packages, which ends any job that can see them.
environments=("$SNAKEMAKE_CONDA_PREFIX"/*/)
decoys=$(PYTHONUSERBASE=$scratch/user "${environments[0]}bin/python" -m site --user-site)
mkdir -p "$decoys"
echo 'raise SystemExit("a job saw packages outside its environment")' >"$decoys/h5py.py"
PYTHONUSERBASE=$scratch/user run_study with-conda --use-conda

say "Running again without conda, which must do nothing"
run_study with-conda 2>&1 | tee again.log
grep -q "Nothing to be done" again.log || die "dropping --use-conda reran jobs"

say "Running afresh without conda"
run_study without-conda

say "Comparing the tables"
"$python" "$here/compare_tables.py" with-conda/tables without-conda/tables
say "Passed"
