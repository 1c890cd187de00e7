#!/usr/bin/env bash
# A job on one node, with the cores and memory that Slurm allots. `loopcast` must be on the PATH.
#
#   sbatch deploy/slurm-one-node.sh JOB.yaml --store /shared/loopcast-store
#
# Shortly before the time limit, SIGTERM leaves a run that the same command resumes.
#SBATCH --job-name=loopcast
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=16
#SBATCH --mem-per-cpu=3G
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@120
#SBATCH --requeue
set -euo pipefail

unset RAY_ADDRESS
exec loopcast run "$@"
