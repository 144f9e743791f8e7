#!/bin/sh
# Set up what is missing, then run pytest with the same options.
set -eu
cd "$(dirname "$0")/.."
scripts/setup.sh --dev
exec .venv/bin/python -m pytest "$@"
