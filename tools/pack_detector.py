"""Convert the last checkpoint of a pretraining stage to a weights file like evit-tiny-coco's.

Usage: python tools/pack_detector.py CHECKPOINT OUT.safetensors [--after evit-tiny] [--views N]
The file is a plain GFL in half precision. It keeps the distillation's head, for a later stage.
"""

import argparse
from pathlib import Path

from mmevit.checkpoints.safe_config import safe_config
from mmevit.checkpoints.saving import save_safetensors
from mmevit.checkpoints.stored_config import stored_config
from mmevit.checkpoints.weights import read_weights
from mmevit.config.loading import escape_templates
from mmevit.toolkit.distill.weights import to_half
from mmevit.utils.outputs import OutputGuard


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('checkpoint')
    parser.add_argument('out', type=Path)
    parser.add_argument(
        '--after', default='evit-tiny', help='The weights that training began from.'
    )
    parser.add_argument(
        '--views', type=int, required=True, help='Samples with boxes, in all stages.'
    )
    args = parser.parse_args()

    guard = OutputGuard('pack_detector.py', inputs=[args.checkpoint])
    guard.check(args.out)
    weights, start = read_weights(args.checkpoint), read_weights(args.after)
    cfg = stored_config(weights.meta, weights.name)
    cfg.model.type = 'GFL'
    del cfg.model['teacher_width'], cfg.model['feature_weight'], cfg.model.backbone['frozen_stages']
    classes = {key: weights.meta['dataset_meta'][key] for key in ('classes', 'category_ids')}
    text = escape_templates(safe_config(cfg, weights.name).pretty_text)

    record = {key: weights.record[key] for key in ('format', 'architecture', 'training_images')}
    record |= dict(distillation=start.record['distillation'], views_with_boxes=args.views)
    record |= dict(meta=dict(cfg=text, dataset_meta=classes))
    hints = {key: value for key, value in start.state.items() if key.startswith('hints.')}
    state = {key: to_half(value) for key, value in (hints | weights.state).items()}
    save_safetensors(state, record, args.out)
    guard.record(args.out)


if __name__ == '__main__':
    main()
