#!/bin/sh
# sbatch job.sbatch python3 train.py
#SBATCH --ntasks=1

# shmwarden comes after srun, so that it runs on each node of the job.
exec srun shmwarden run -- "$@"
