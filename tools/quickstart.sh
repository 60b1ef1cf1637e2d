#!/usr/bin/env bash
# Install into .venv, then train and score a small detector on generated pictures.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/install.sh
python=.venv/bin/python
config=configs/demo/retinanet_evit_shapes.py
out=$PWD/work_dirs/quickstart

"$python" -m mmevit.data.shapes "$out/data"
"$python" tools/train.py "$config" --data-root "$out/data" --work-dir "$out" --resume --no-validate
"$python" tools/test.py "$config" "$out/epoch_4.pth" --data-root "$out/data" --work-dir "$out" \
    --show-dir "$out/pictures"
echo "Pictures of the predictions: $out/pictures"
