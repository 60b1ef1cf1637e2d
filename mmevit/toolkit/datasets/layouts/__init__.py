"""One module for each way in which a dataset's files form its splits. Each returns a `Dataset`.

`pairing` and `per_image` serve all the layouts that have a label file for each image.
"""
