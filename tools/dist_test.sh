#!/usr/bin/env bash
# Usage: dist_test.sh CONFIG CHECKPOINT GPUS [FLAGS], with the variables of dist_train.sh.
set -euo pipefail
[[ $# -ge 3 ]] || { echo "Usage: $0 CONFIG CHECKPOINT GPUS [FLAGS]" >&2; exit 2; }
exec bash "$(dirname "$0")/launch.sh" "$3" test "$1" "$2" "${@:4}"
