from pathlib import Path
from runpy import run_path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent

setup(
    name='mmevit',
    version=run_path(str(ROOT / 'mmevit' / 'version.py'))['__version__'],
    description='The EViT (Eagle Vision Transformer) backbone for mmdet and mmpretrain',
    long_description=(ROOT / 'README.md').read_text(encoding='utf-8'),
    long_description_content_type='text/markdown',
    author='The mmevit contributors',
    license='Apache-2.0',
    packages=find_packages(include=['mmevit', 'mmevit.*']),
    python_requires='>=3.10,<3.14',  # mmengine calls pkgutil.find_loader, which 3.14 removes
    # torch and mmdet have no bounds here, so that pip leaves an existing install alone.
    # `import mmevit` checks their versions.
    install_requires=[
        'mmdet',
        'mmpretrain',
        'pycocotools!=2.0.9,!=2.0.10',
        'safetensors',
        'setuptools<81',
        'torch',
        'torchvision',
    ],
    # mmcv and mmcv-lite write the same folder, so neither may be a requirement.
    extras_require={
        'lite': ['mmcv-lite==2.1.0', 'mmengine==0.10.7', 'mmdet==3.3.0', 'mmpretrain==1.2.0'],
        'mmcv': ['mmcv>=2.1.0,<2.2.0'],
        'dev': ['mypy', 'pytest', 'ruff', 'tensorboard'],
    },
    entry_points={'console_scripts': ['mmevit = mmevit.cli:main']},
)
