#!/bin/sh
# Set up what is missing, then run `translateeval serve` with the same options.
set -eu
root=$(dirname "$0")/..
"$root/scripts/setup.sh"
exec "$root/.venv/bin/python" -P -m translateeval serve "$@"
