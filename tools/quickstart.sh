#!/usr/bin/env bash
# Install into .venv, then train and score a small detector on generated images.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/install.sh
python=.venv/bin/python
config=configs/demo/retinanet_evit_shapes.py
out=$PWD/work_dirs/quickstart
folders=(--data-root "$out/data" --work-dir "$out")

"$python" -m mmevit demo --out "$out" --data-only
"$python" tools/train.py "$config" "${folders[@]}" --resume --no-validate
"$python" tools/test.py "$config" "$out/epoch_4.pth" "${folders[@]}"
"$python" -m mmevit predict "$out/epoch_4.pth" "$out/data/val2017" --out "$out/predictions"
