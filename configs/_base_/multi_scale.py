# The steps of the multi-scale training that Swin and PVT report.
resize = dict(
    type='RandomChoiceResize', scales=[(1333, s) for s in range(480, 801, 32)], keep_ratio=True
)
crop = [
    dict(resize, scales=[(1333, 400), (1333, 500), (1333, 600)]),
    dict(
        type='RandomCrop',
        crop_type='absolute_range',
        crop_size=(384, 600),
        allow_negative_crop=True,
    ),
]
