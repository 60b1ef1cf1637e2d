#!/usr/bin/env bash
# Usage: [GPUS=8 GPUS_PER_NODE=8 CPUS_PER_TASK=5 SRUN_ARGS=...] slurm_train.sh PARTITION JOB_NAME CONFIG WORK_DIR [FLAGS]
set -euo pipefail
[[ $# -ge 4 ]] || { echo "Usage: $0 PARTITION JOB_NAME CONFIG WORK_DIR [FLAGS]" >&2; exit 2; }

gpus=${GPUS:-8}
per_node=${GPUS_PER_NODE:-$((gpus < 8 ? gpus : 8))}
# --disable-status passes Ctrl-C on to the ranks, and --signal warns them of the time limit.
# SRUN_ARGS is a list of words, so it stays unquoted.
exec srun --partition "$1" --job-name "$2" --kill-on-bad-exit=1 \
    --disable-status --signal TERM@120 \
    --ntasks "$gpus" --ntasks-per-node "$per_node" --gres "gpu:$per_node" \
    --cpus-per-task "${CPUS_PER_TASK:-5}" ${SRUN_ARGS:-} \
    "${PYTHON:-python}" -u "$(dirname "$0")/train.py" "$3" --work-dir "$4" --launcher slurm "${@:5}"
