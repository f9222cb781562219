#!/usr/bin/env bash
# Installs OpenHail outside the checkout, from a wheel or from the git URL, and runs the demo there.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

case "${1:-}" in
wheel)
    # From a clean copy and through the sdist, so that nothing left in the checkout can help.
    git clone --quiet "$root" source
    "$root/.venv/bin/python" -m build --outdir dist source > build.log 2>&1 || { cat build.log; exit 1; }
    rm -rf source
    package=$(echo dist/*.whl)
    ;;
git) package="git+file://$root" ;;
*) echo "usage: $0 wheel|git" >&2; exit 2 ;;
esac

"$root/.venv/bin/python" -m venv env
env/bin/python -m pip install --quiet --constraint "$root/requirements.lock" "$package"
export NUMBA_CACHE_DIR="$scratch/kernels"
env/bin/openhail demo | tee summary.txt
grep --quiet '2,096 remote steps' summary.txt
env/bin/python "$root/scripts/check_installed.py" "$root"
