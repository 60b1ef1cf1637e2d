#!/usr/bin/env bash
# Install into .venv, then run the quick tests on every core. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/install.sh dev
export OMP_NUM_THREADS=1 # each worker has a core
exec .venv/bin/python -m pytest --numprocesses auto --dist worksteal -m 'not slow and not integration' "$@"
