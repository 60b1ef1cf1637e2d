# The compiled install, with mmcv's own operators. For a GPU, change each `cpu*` to `cuda*`.
name: mmevit
channels:
  - conda-forge
dependencies:
  - python=3.10
  - pytorch=2.1.2=cpu*
  - torchvision=0.16.1=cpu*
  - mmcv=2.1.0=cpu*
  - mmengine=0.10.7
  - mmdet=3.3.0
  - numpy=1.26
  - pycocotools=2.0.11
  - setuptools<81
  - pip
