#!/usr/bin/env bash
# Install the last commit as a wheel and from a git URL, and run the quickstart outside the clone.
set -euo pipefail
clone=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"${PYTHON:-python3}" -m venv env
pip="env/bin/pip --quiet --disable-pip-version-check"
git clone --quiet "$clone" source
$pip wheel --no-deps --wheel-dir wheels ./source
mv source/tutorials/quickstart.py .
rm -rf source

for origin in wheels/*.whl "git+file://$clone"; do
    $pip install "$origin"
    env/bin/python quickstart.py > output.txt
    test -f env/lib/python*/site-packages/tensalg/py.typed
    $pip uninstall --yes tensalg
    echo "The quickstart runs after installing $origin"
done
