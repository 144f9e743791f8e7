#!/bin/sh
# Make .venv and install the project into it. Does nothing when that is up to date.
# PYTHON chooses the interpreter; pip's own settings, such as PIP_INDEX_URL, choose a mirror.
set -eu
cd "$(dirname "$0")/.."

# The folder is part of the stamp because an environment stops working when it is moved.
stamp=$({ pwd -P; cat requirements.txt pyproject.toml; } | cksum)
if [ -x .venv/bin/python ] && [ "$(cat .venv/.stamp 2>/dev/null)" = "$stamp" ]; then
    exit 0
fi

fail() {
    echo "$*" >&2
    exit 1
}

find_python() {
    for python in ${PYTHON:+"$PYTHON"} python3 python3.13 python3.12 python3.11 python; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            return
        fi
    done
    fail "TranslateEval needs Python 3.11 or newer. Install it, or name it: PYTHON=/path/to/python $0"
}

if ! .venv/bin/python -m pip --version >/dev/null 2>&1; then
    find_python
    "$python" -m venv --clear .venv >&2 ||
        fail "Python could not make an environment. On Debian or Ubuntu: apt install python3-venv"
fi

echo "Installing TranslateEval into .venv. The first time takes a minute or two ..." >&2
.venv/bin/python -m pip install --quiet --disable-pip-version-check \
    --requirement requirements.txt --editable . >&2 ||
    fail "The installation failed. If the cause above is the network, set HTTPS_PROXY, or set" \
        "PIP_INDEX_URL to a PyPI mirror. Then run this again."
echo "$stamp" >.venv/.stamp
