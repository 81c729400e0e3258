#!/usr/bin/env bash
# Runs the driver as a small job of its own, for sites that forbid long processes on login nodes.
# With ardask's environment active:   sbatch deploy/driver.sbatch features /data/merra2 -o features.zarr --jobs 8
#SBATCH --job-name=ardask-driver
#SBATCH --cpus-per-task=1
#SBATCH --mem=4G
#SBATCH --time=04:00:00
# Two minutes before its time runs out, the driver cancels its jobs and leaves a store that can be resumed.
#SBATCH --signal=B:TERM@120
set -euo pipefail

# sbatch would hand this job's own limits down to the workers' jobs.
unset "${!SLURM_MEM_PER_@}" SLURM_CPUS_PER_TASK
exec ardask "$@" --cluster slurm
