#!/bin/sh
set -eu
# A container sees every core of its host, whatever its quota, and surplus threads only wait.
export OMP_NUM_THREADS="${OMP_NUM_THREADS:-1}" OPENBLAS_NUM_THREADS="${OPENBLAS_NUM_THREADS:-1}"
cd "$(dirname "$0")"
exec python3 -B -u -m solver
