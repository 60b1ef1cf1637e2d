#!/usr/bin/env bash
# Install mmevit into .venv with pip alone. Rerun it at any time: it does only what is left.
# Usage: [PYTHON=python3.11] [TORCH_BUILD=cu126|cpu|...] tools/install.sh [EXTRAS]
set -euo pipefail
cd "$(dirname "$0")/.."

extras=lite,distill${1:+,$1}
python=.venv/bin/python
stamp=".venv/.installed-$extras"
started=.venv/.installing
state=$(pwd; echo "${TORCH_BUILD:-}"; cksum setup.py requirements.txt tools/install.sh)

if [[ -x $python && -f $stamp && $(<"$stamp") == "$state" ]]; then
    exit 0
fi

if ! "$python" -m pip --version >/dev/null 2>&1; then
    base=${PYTHON:-python3}
    if ! "$base" -c 'import sys; sys.exit(not (3, 10) <= sys.version_info < (3, 14))'; then
        echo "mmevit needs Python 3.10 to 3.13. Name one: PYTHON=python3.11 $0" >&2
        exit 1
    fi
    "$base" -m venv .venv
fi

if "$python" -m pip show --quiet mmcv 2>/dev/null; then
    echo ".venv has compiled mmcv, which mmcv-lite would overwrite. Run: pip install -e ." >&2
    exit 1
fi

# pip takes a package that was cut off halfway for a whole one. It writes RECORD last.
if [[ -f $started ]]; then
    for info in .venv/lib/python*/site-packages/*.dist-info; do
        [[ -f $info/INSTALLER && -f $info/RECORD ]] || rm -rf "$info"
    done
fi
touch "$started"
if [[ -n ${TORCH_BUILD:-} ]] && ! "$python" -m pip freeze | grep -q "^torch==.*+$TORCH_BUILD$"; then
    "$python" -m pip install --force-reinstall torch torchvision \
        --index-url "https://download.pytorch.org/whl/$TORCH_BUILD"
fi
"$python" -m pip install -r requirements.txt -e ".[$extras]"

# mim looks for our tools at site-packages joined with this line, and an editable install is not there.
for info in .venv/lib/python*/site-packages/mmevit-*.dist-info; do
    echo "$PWD/mmevit" >"$info/top_level.txt"
done

# opencv-python needs libGL, which slim images lack. The headless build fills the same folder.
if ! "$python" -c 'import cv2' 2>/dev/null; then
    version=$("$python" -c 'from importlib.metadata import version; print(version("opencv-python"))')
    "$python" -m pip install --force-reinstall --no-deps "opencv-python-headless<=$version"
fi

"$python" -m mmevit env
rm "$started"
echo "$state" >"$stamp"
