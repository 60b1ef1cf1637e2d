# What every config needs to run with mmevit.
custom_imports = dict(imports=['mmevit'])
runner_type = 'EViTRunner'
