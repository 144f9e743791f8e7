#!/bin/sh
# Make .venv and install the project into it, at the versions in requirements.txt.
# With --dev, also the tools for tests and checks. Does nothing when all is up to date.
# PYTHON chooses the interpreter; pip's own settings, such as PIP_INDEX_URL, choose a mirror.
set -eu
cd "$(dirname "$0")/.."

fail() {
    echo "$*" >&2
    exit 1
}

case "${1:-}" in
    "") project=. stamps="run" ;;
    --dev) project=".[dev]" stamps="dev run" ;;
    *) fail "Usage: scripts/setup.sh [--dev]" ;;
esac

make_environment() {
    for python in ${PYTHON:+"$PYTHON"} python3 python3.13 python3.12 python3.11 python; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            "$python" -m venv --clear --without-pip .venv
            return
        fi
    done
    fail "TranslateEval needs Python 3.11 or newer. Install it, or set PYTHON to its path."
}

add_pip() {
    # Without --default-pip there is only pip3, and `pip` would install into another Python.
    # Debian and Ubuntu leave ensurepip out of Python, but often have a pip that can stand in.
    .venv/bin/python -m ensurepip --default-pip >/dev/null 2>&1 ||
        "$(.venv/bin/python -c 'import sys; print(sys._base_executable)')" \
            -m pip --python .venv/bin/python install --quiet pip >&2 2>/dev/null ||
        fail "This Python comes without pip. On Debian or Ubuntu: apt install python3-venv"
}

# An environment stops working when its folder is moved or its Python is removed.
here=$(pwd -P)
if [ ! -x .venv/bin/python ] || [ "$(cat .venv/.folder 2>/dev/null || pwd -P)" != "$here" ]; then
    make_environment
fi
printf '%s\n' "$here" >.venv/.folder

wanted=$(cat requirements.txt pyproject.toml | cksum)
if [ "$(cat ".venv/.installed-${stamps%% *}" 2>/dev/null)" = "$wanted" ]; then
    exit 0
fi

echo "Installing TranslateEval into .venv. The first time takes a minute or two ..." >&2
.venv/bin/python -m pip --version >/dev/null 2>&1 || add_pip
.venv/bin/python -m pip install --quiet --disable-pip-version-check \
    --constraint requirements.txt --editable "$project" >&2 ||
    fail "The installation failed. If the cause above is the network, set HTTPS_PROXY, or set" \
        "PIP_INDEX_URL to a PyPI mirror. Then run this again."
for stamp in $stamps; do
    echo "$wanted" >".venv/.installed-$stamp"
done
