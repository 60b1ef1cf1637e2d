#!/usr/bin/env bash
# Prove that mmevit works on this machine's GPU: the CUDA tests, both Table 3 configs at full size
# in fp32 and with --amp, a resume, and the benchmark. With no GPU, the same steps run in miniature.
# Usage: [PYTHON=python] [OUT=work_dirs/check_gpu] tools/check_gpu.sh [COCO_FOLDER]
# Without a folder, it trains on generated shapes, enlarged to COCO's size.
set -euo pipefail
data=${1:+$(cd "$1" && pwd)}
root=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python}
[[ -z ${PYTHON:-} && -x $root/.venv/bin/python ]] && python=$root/.venv/bin/python
mkdir -p "${OUT:=work_dirs/check_gpu}"
out=$(mktemp -d "$(cd "$OUT" && pwd)/run.XXXX")
cd "$root"

if "$python" -c 'import sys, torch; sys.exit(not torch.cuda.is_available())'; then
    device=cuda steps=100 scale='(1333, 800)' tests='not nothing'
    benchmark=(--precisions bf16 --scopes backbone step --repeats 3)
else
    "$python" -c 'from mmevit.utils.machine import check_gpu_is_usable as check; check()'
    device=cpu steps=2 scale='(64, 64)' tests='operators'
    benchmark=(--modes inference --shape 64 64 --repeats 1)
    echo 'There is no GPU, so this only tries the steps in miniature. It proves nothing about CUDA.'
fi

failed=()
step() { # NAME COMMAND...
    local name=$1 start=$SECONDS result=passed
    "${@:2}" >"$out/$name.log" 2>&1 || { result="FAILED, see $out/$name.log" && failed+=("$name"); }
    printf '%-22s %4d s  %s\n' "$name" $((SECONDS - start)) "$result"
}

write_config() { # DETECTOR
    cat >"$out/$1.py" <<CONFIG
_base_ = 'mmevit::$1_evit_small_fpn_1x_coco.py'
_base_.train_pipeline[2].scale = _base_.test_pipeline[1].scale = $scale
own = dict() if $([[ -n $data ]] && echo True || echo False) else dict(metainfo=dict(
    classes=('circle', 'square', 'triangle', 'star')))
heads = dict(num_classes=4 if own else 80)
if '$1' == 'retinanet':
    model = dict(bbox_head=heads)
else:
    model = dict(roi_head=dict(bbox_head=heads, mask_head=heads))
if '$device' == 'cpu' and '$1' == 'mask_rcnn':
    few = dict(max_per_img=8)
    model.update(train_cfg=dict(rpn_proposal=few), test_cfg=dict(rpn=few, rcnn=few))
total_batch_size = None  # no gradient accumulation
train_dataloader = dict(dataset=dict(own, pipeline=_base_.train_pipeline))
val_dataloader = dict(dataset=dict(own, pipeline=_base_.test_pipeline, indices=$steps // 5 + 1))
train_cfg = dict(_delete_=True, type='IterBasedTrainLoop', max_iters=$steps, val_interval=$steps)
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=$steps // 2), logger=dict(interval=10))
log_processor = dict(by_epoch=False)
CONFIG
}

train() { # DETECTOR FOLDER FLAGS...
    "$python" -m mmevit train "$out/$1.py" --data-root "${data:-$out/shapes/data}" \
        --work-dir "$out/$2" "${@:3}"
}

# The tests mostly wait for the host, so they run beside the training.
MMEVIT_TEST_DEVICE=$device "$python" -m pytest -q -m '' -k "$tests" -p no:cacheprovider \
    --numprocesses "$([[ $device == cuda ]] && echo 4 || echo 0)" tests/test_cuda.py \
    >"$out/tests.log" 2>&1 &
testing=$!

[[ -n $data ]] || step shapes "$python" -m mmevit demo --data-only --out "$out/shapes"
for detector in retinanet mask_rcnn; do
    write_config $detector
    step $detector-fp32 train $detector $detector-fp32
    step $detector-amp train $detector $detector-amp --amp
done
step resume train retinanet resumed --resume "$out/retinanet-fp32/iter_$((steps / 2)).pth"
rm -f "$out"/*/iter_*.pth # half a gigabyte each
if wait "$testing"; then echo 'tests                          passed'; else
    echo "tests                          FAILED, see $out/tests.log" && failed+=(tests)
fi
step benchmark "$python" -m mmevit benchmark "${benchmark[@]}" --out "$out/benchmark" \
    --models evit-small evit-small-300 pvtv2-b2 swin-t
cat "$out/benchmark.log"

echo "${#failed[@]} step(s) failed on $device, in $SECONDS s. The logs are in $out."
((${#failed[@]} == 0))
