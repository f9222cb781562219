#!/usr/bin/env bash
# Installs OpenHail and its light client outside the checkout, in each way that the README offers.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export NUMBA_CACHE_DIR="$scratch/kernels"

install_into() {
    "$1/bin/python" -m pip install --quiet --constraint "$root/requirements.lock" "$2"
}

uninstall_from() {
    "$1/bin/python" -m pip uninstall --quiet --yes "${@:2}"
}

try_demo() {
    "$1/bin/openhail" demo | tee summary.txt
    grep --quiet '2,096 remote steps' summary.txt
    "$1/bin/python" "$root/scripts/check_installed.py" "$root"
}

# From a clean copy and through the sdist, so that nothing left in the checkout can help.
python3 -m venv builder
install_into builder build
git clone --quiet "$root" source
builder/bin/python -m build --outdir dist source > build.log 2>&1 || { cat build.log; exit 1; }

echo "The wheel, with the lowest version of each library that pyproject.toml allows:"
python3 - > lowest.txt << 'PYTHON'
import pathlib, tomllib
project = tomllib.loads(pathlib.Path("source/pyproject.toml").read_text())["project"]
print("\n".join(each.replace(">=", "==") for each in project["dependencies"]))
PYTHON
python3 -m venv lowest
lowest/bin/python -m pip install --quiet --constraint lowest.txt dist/*.whl
lowest/bin/openhail --help > /dev/null
lowest/bin/openhail run --help > /dev/null
try_demo lowest

echo "The light client, from a folder and from the git URL:"
python3 -m venv light
for client in ./source/client "git+file://$root#subdirectory=client"; do
    uninstall_from light openhail-client 2> /dev/null
    install_into light "$client"
    lowest/bin/python "$root/scripts/check_client.py" light/bin/python
done

# Uncompiled, to save CI a compilation: the wheel above, and the image's test at the locked
# versions, show that installed kernels compile.
echo "OpenHail from the git URL, on top of the light client:"
install_into light "git+file://$root"
NUMBA_DISABLE_JIT=1 try_demo light

echo "Back to the light client, as the README says:"
uninstall_from light openhail openhail-client
install_into light ./source/client
light/bin/python -c 'import openhail_client, openhail_core; openhail_core.load_scenario("manhattan-100")'
