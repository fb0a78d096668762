#!/usr/bin/env bash
# Runs a study through a real one-machine Slurm. Needs root, on Debian or a relative.
# Slurm is unpacked and never installed, so no service starts and the machine keeps no trace of it.
source "$(dirname "$0")/common.sh"
[ "$(id -u)" = 0 ] || die "this check needs root, to make namespaces"
command -v ip >/dev/null || die "this check needs iproute2"
enter_scratch_folder

say "Fetching Slurm and Snakemake's plugin"
mkdir -p apt/{lists,archives}/partial root
apt=(apt-get -qq -o "Dir::State::Lists=$scratch/apt/lists" -o "Dir::Cache=$scratch/apt" -o APT::Sandbox::User=root)
"${apt[@]}" update
"${apt[@]}" install --download-only --reinstall --no-install-recommends slurmctld slurmd slurm-client munge
for package in apt/archives/*.deb; do dpkg-deb --extract "$package" root; done
# Installing would give these their plain names.
find root/usr/sbin -name '*-wlm' | while read -r program; do ln "$program" "${program%-wlm}"; done
"$python" -m pip install --quiet --no-deps --target plugin snakemake-executor-plugin-slurm{,-jobstep}

say "Fetching the encoder, while there is a network"
run_study results --until fetch_encoder

# Slurm's daemons bind every address, so they get a network of loopback alone. They end with their namespace.
MILREL_PYTHON=$python unshare --net --mount --uts --pid --fork --kill-child --mount-proc \
    "$here/slurm_in_namespace.sh" "$config" "${arguments[@]}" &
wait $! # unlike a foreground command, this lets a signal start the clean-up
say "Passed"
