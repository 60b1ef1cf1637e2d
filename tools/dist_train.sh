#!/usr/bin/env bash
# Usage: [NNODES=1 NODE_RANK=0 MASTER_ADDR=127.0.0.1 PORT=29500] dist_train.sh CONFIG GPUS [FLAGS]
# GPUS is the number of processes on this node. With no GPU they run on the CPU.
set -euo pipefail
[[ $# -ge 2 ]] || { echo "Usage: $0 CONFIG GPUS [FLAGS]" >&2; exit 2; }
exec bash "$(dirname "$0")/launch.sh" "$2" train "$1" "${@:3}"
