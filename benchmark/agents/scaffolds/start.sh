#!/bin/sh
set -eu
cd "$(dirname "$0")"
# tini reaps the processes that the model's code abandons, which would use up the process limit.
exec tini -s -- /opt/scaffold/bin/python -B -m "runner.$SCAFFOLD" "$@"
