#!/usr/bin/env bash
# Installs OpenHail outside the checkout, from a wheel and from the git URL, and runs each one's demo.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

install_into() {
    "$1/bin/python" -m pip install --quiet --constraint "$root/requirements.lock" "$2"
}

# From a clean copy and through the sdist, so that nothing left in the checkout can help.
python3 -m venv builder
install_into builder build
git clone --quiet "$root" source
builder/bin/python -m build --outdir dist source > build.log 2>&1 || { cat build.log; exit 1; }
rm -rf source

# One environment for both, so that the second demo finds the kernels compiled.
python3 -m venv env
export NUMBA_CACHE_DIR="$scratch/kernels"
for package in dist/*.whl "git+file://$root"; do
    install_into env "$package"
    env/bin/openhail demo | tee summary.txt
    grep --quiet '2,096 remote steps' summary.txt
    env/bin/python "$root/scripts/check_installed.py" "$root"
    env/bin/python -m pip uninstall --quiet --yes openhail
done
