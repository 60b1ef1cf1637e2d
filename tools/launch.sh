#!/usr/bin/env bash
# What dist_train.sh and dist_test.sh share. Usage: launch.sh PROCESSES train|test ARGUMENTS
# `exec` lets a signal to the script reach the launcher, which passes it on to every rank.
set -euo pipefail
exec "${PYTHON:-python}" -m torch.distributed.run \
    --nnodes "${NNODES:-1}" --node_rank "${NODE_RANK:-0}" \
    --master_addr "${MASTER_ADDR:-127.0.0.1}" --master_port "${PORT:-29500}" \
    --nproc_per_node "$1" "$(dirname "$0")/$2.py" "${@:3}" --launcher pytorch
