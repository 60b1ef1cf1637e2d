#!/usr/bin/env bash
# Install into .venv, then run the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/install.sh dev
exec .venv/bin/python -m pytest "$@"
