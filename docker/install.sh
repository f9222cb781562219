#!/bin/sh
# Installs OpenHail from the current folder into PREFIX/venv, with its kernels compiled into
# PREFIX/kernels. The image is built by this script, and the tests run it without Docker.
set -eu
prefix=${1:?usage: install.sh PREFIX}

python3 -m venv "$prefix/venv"
"$prefix/venv/bin/pip" install --no-cache-dir --constraint requirements.lock .

cd "$prefix"
NUMBA_CACHE_DIR="$prefix/kernels" venv/bin/python -c \
    'from openhail_server.runtime.serve import warm_up; warm_up()'
