#!/usr/bin/env bash
# A job on a Ray cluster that spans the allocation, and that Slurm ends with it. The store, the inputs and
# the Python environment that holds `loopcast` must be in directories that every node shares.
#
#   sbatch --nodes=8 deploy/slurm-many-nodes.sh JOB.yaml --store /shared/loopcast-store
#
# Shortly before the time limit, SIGTERM leaves a run that the same command resumes, on any number of nodes.
#SBATCH --job-name=loopcast
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --mem-per-cpu=3G
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@120
#SBATCH --requeue
set -euo pipefail

RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
port=$((20000 + SLURM_JOB_ID % 10000)) # jobs may share a node
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN RAY_TMPDIR=/tmp/loopcast-$SLURM_JOB_ID
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=none # with a URL, the head reports that they are off
address=$(hostname):$port
common=(--block --object-store-memory=1000000000 --min-worker-port=0 --max-worker-port=0)

# The first node keeps one core for the driver.
ray start --head --port="$port" --ray-client-server-port=$((port + 10000)) --include-dashboard=false \
  --num-cpus=$((SLURM_CPUS_PER_TASK - 1)) "${common[@]}" &
head=$!
until [ -e "$RAY_TMPDIR/ray/ray_current_cluster" ]; do
  kill -0 "$head" 2>/dev/null || { echo "Ray's head did not start." >&2; exit 1; }
  sleep 1
done

others=$((SLURM_JOB_NUM_NODES - 1))
if [ "$others" -gt 0 ]; then
  srun --nodes="$others" --ntasks="$others" --cpus-per-task="$SLURM_CPUS_PER_TASK" --no-kill \
    --kill-on-bad-exit=0 --exclude="$SLURMD_NODENAME" \
    ray start --address="$address" --num-cpus="$SLURM_CPUS_PER_TASK" "${common[@]}" &
fi

RAY_ADDRESS=$address exec loopcast run "$@"
