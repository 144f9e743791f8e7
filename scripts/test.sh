#!/bin/sh
# Set up what is missing, then run pytest with the same options.
set -eu
cd "$(dirname "$0")/.."
scripts/setup.sh --dev
# The tests start many processes, which would otherwise each compile the project again.
.venv/bin/python -m compileall -qq apps translateeval
# There is a test process on each core already.
export OPENBLAS_NUM_THREADS=1
exec .venv/bin/python -m pytest --numprocesses=auto --maxprocesses=4 "$@"
