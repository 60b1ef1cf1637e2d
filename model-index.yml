# No weights or results are listed: the project has not trained these models on COCO or ImageNet.
Collections:
  - Name: EViT
    Paper:
      Title: 'EViT: An Eagle Vision Transformer with Bi-Fovea Self-Attention'
      URL: https://arxiv.org/abs/2310.06629

Models:
  - Name: mask_rcnn_evit_base_fpn_1x_coco
    In Collection: EViT
    Config: configs/mask_rcnn_evit_base_fpn_1x_coco.py
  - Name: mask_rcnn_evit_large_fpn_1x_coco
    In Collection: EViT
    Config: configs/mask_rcnn_evit_large_fpn_1x_coco.py
  - Name: mask_rcnn_evit_small_fpn_1x_coco
    In Collection: EViT
    Config: configs/mask_rcnn_evit_small_fpn_1x_coco.py
  - Name: mask_rcnn_evit_tiny_fpn_1x_coco
    In Collection: EViT
    Config: configs/mask_rcnn_evit_tiny_fpn_1x_coco.py
  - Name: retinanet_evit_base_fpn_1x_coco
    In Collection: EViT
    Config: configs/retinanet_evit_base_fpn_1x_coco.py
  - Name: retinanet_evit_large_fpn_1x_coco
    In Collection: EViT
    Config: configs/retinanet_evit_large_fpn_1x_coco.py
  - Name: retinanet_evit_small_fpn_1x_coco
    In Collection: EViT
    Config: configs/retinanet_evit_small_fpn_1x_coco.py
  - Name: retinanet_evit_tiny_fpn_1x_coco
    In Collection: EViT
    Config: configs/retinanet_evit_tiny_fpn_1x_coco.py
  - Name: evit_base_in1k
    In Collection: EViT
    Config: configs/imagenet/evit_base_in1k.py
  - Name: evit_large_224_in1k
    In Collection: EViT
    Config: configs/imagenet/evit_large_224_in1k.py
  - Name: evit_large_in1k
    In Collection: EViT
    Config: configs/imagenet/evit_large_in1k.py
  - Name: evit_small_in1k
    In Collection: EViT
    Config: configs/imagenet/evit_small_in1k.py
  - Name: evit_tiny_in1k
    In Collection: EViT
    Config: configs/imagenet/evit_tiny_in1k.py
  - Name: evit2024_base_in1k
    In Collection: EViT
    Config: configs/evit2024/evit2024_base_in1k.py
  - Name: evit2024_large_in1k
    In Collection: EViT
    Config: configs/evit2024/evit2024_large_in1k.py
  - Name: evit2024_small_in1k
    In Collection: EViT
    Config: configs/evit2024/evit2024_small_in1k.py
  - Name: evit2024_tiny_in1k
    In Collection: EViT
    Config: configs/evit2024/evit2024_tiny_in1k.py
  - Name: mask_rcnn_evit2024_base_fpn_1x_coco
    In Collection: EViT
    Config: configs/evit2024/mask_rcnn_evit2024_base_fpn_1x_coco.py
  - Name: mask_rcnn_evit2024_small_fpn_1x_coco
    In Collection: EViT
    Config: configs/evit2024/mask_rcnn_evit2024_small_fpn_1x_coco.py
  - Name: retinanet_evit2024_base_fpn_1x_coco
    In Collection: EViT
    Config: configs/evit2024/retinanet_evit2024_base_fpn_1x_coco.py
  - Name: retinanet_evit2024_small_fpn_1x_coco
    In Collection: EViT
    Config: configs/evit2024/retinanet_evit2024_small_fpn_1x_coco.py
  - Name: gfl_evit_base_fpn_lsj-50e_coco
    In Collection: EViT
    Config: configs/gfl_evit_base_fpn_lsj-50e_coco.py
  - Name: gfl_evit_small_fpn_1x_coco
    In Collection: EViT
    Config: configs/gfl_evit_small_fpn_1x_coco.py
  - Name: gfl_evit_small_fpn_lsj-50e_coco
    In Collection: EViT
    Config: configs/gfl_evit_small_fpn_lsj-50e_coco.py
  - Name: mask_rcnn_evit_base_fpn_ms-3x_coco
    In Collection: EViT
    Config: configs/mask_rcnn_evit_base_fpn_ms-3x_coco.py
  - Name: mask_rcnn_evit_small_fpn_ms-3x_coco
    In Collection: EViT
    Config: configs/mask_rcnn_evit_small_fpn_ms-3x_coco.py
  - Name: retinanet_evit_base_fpn_ms-3x_coco
    In Collection: EViT
    Config: configs/retinanet_evit_base_fpn_ms-3x_coco.py
  - Name: retinanet_evit_small_fpn_ms-3x_coco
    In Collection: EViT
    Config: configs/retinanet_evit_small_fpn_ms-3x_coco.py
  - Name: sem_fpn_evit_base_80k_ade20k
    In Collection: EViT
    Config: configs/sem_fpn_evit_base_80k_ade20k.py
  - Name: sem_fpn_evit_small_80k_ade20k
    In Collection: EViT
    Config: configs/sem_fpn_evit_small_80k_ade20k.py
  - Name: upernet_evit_base_160k_ade20k
    In Collection: EViT
    Config: configs/upernet_evit_base_160k_ade20k.py
  - Name: upernet_evit_small_160k_ade20k
    In Collection: EViT
    Config: configs/upernet_evit_small_160k_ade20k.py
  - Name: retinanet_evit_small_keys300_fpn_1x_coco
    In Collection: EViT
    Config: configs/retinanet_evit_small_keys300_fpn_1x_coco.py
  - Name: retinanet_evit_base_keys300_fpn_1x_coco
    In Collection: EViT
    Config: configs/retinanet_evit_base_keys300_fpn_1x_coco.py
  - Name: mask_rcnn_evit_small_keys300_fpn_1x_coco
    In Collection: EViT
    Config: configs/mask_rcnn_evit_small_keys300_fpn_1x_coco.py
  - Name: mask_rcnn_evit_base_keys300_fpn_1x_coco
    In Collection: EViT
    Config: configs/mask_rcnn_evit_base_keys300_fpn_1x_coco.py
