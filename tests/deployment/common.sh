# Shared by the end-to-end checks, whose arguments are CONFIG [snakemake arguments].
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
checkout=$(dirname "$(dirname "$here")")
python=${MILREL_PYTHON:-$checkout/.venv/bin/python}
config=$(realpath -e "${1:-$checkout/config.yaml}")
arguments=("${@:2}")

say() { printf '\n== %s (at %d s)\n' "$*" "$SECONDS"; }

die() {
    echo "Error: $*" >&2
    exit 1
}

enter_scratch_folder() {
    scratch=$(mktemp -d -t milrel.XXXXXX)
    trap 'jobs -rp | xargs -r kill -KILL; rm -rf "$scratch"' EXIT
    trap 'exit 130' INT TERM
    export TMPDIR=$scratch
    cd "$scratch"
}

# run_study RESULTS [snakemake arguments]
run_study() {
    "$python" -m milrel run "${@:2}" "${arguments[@]}" --configfile "$config" \
        --config "results=$1" ${device:+"device=$device"}
}
