import shutil
from pathlib import Path
from runpy import run_path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent
ONNX = ['onnx', 'onnxruntime', 'onnxscript']
SEG = ['mmsegmentation>=1.2.2,<1.3', 'ftfy', 'regex']  # mmseg does not declare the last two
CHECKS = ['import-linter', 'mypy', 'pytest', 'pytest-timeout', 'pytest-xdist', 'ruff']
MIM_NEEDS = ['pandas', 'requests', 'tabulate']  # openmim's other requirements pin old packages
MIM = ROOT / 'mmevit' / '.mim'
SHIPPED = (
    'configs/**/*.py',
    'tools/*.py',
    'tools/dist_*.sh',
    'tools/slurm_*.sh',
    'tools/launch.sh',
    'model-index.yml',
)
DATA = ('py.typed', 'pretrained/*', 'toolkit/report/templates/*')

# OpenMMLab's tools look for these inside the package. Links keep an editable install current.
MIM.mkdir(exist_ok=True)
for name in ('configs', 'tools', 'model-index.yml'):
    if not (MIM / name).exists():
        try:
            (MIM / name).symlink_to(Path('..', '..', name), (ROOT / name).is_dir())
        except OSError:  # Windows, without the right to link
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, MIM / name)

setup(
    name='mmevit',
    version=run_path(str(ROOT / 'mmevit' / 'version.py'))['__version__'],
    description='The EViT (Eagle Vision Transformer) backbone for mmdet and mmpretrain',
    long_description=(ROOT / 'README.md').read_text(encoding='utf-8'),
    long_description_content_type='text/markdown',
    author='The mmevit contributors',
    license='Apache-2.0',
    packages=find_packages(include=['mmevit', 'mmevit.*']),
    py_modules=['mmevit_command'],
    package_data={'mmevit': [*(f'.mim/{pattern}' for pattern in SHIPPED), *DATA]},
    python_requires='>=3.10,<3.14',  # mmengine calls pkgutil.find_loader, which 3.14 removes
    # torch and mmdet have no bounds here, so that pip leaves an existing install alone.
    # `import mmevit` checks their versions.
    install_requires=[
        'av>=17.1',
        'docstring-parser',
        'faster-coco-eval>=1.7',
        'filelock',
        'imagehash',
        'jinja2',
        'matplotlib',
        'mmdet',
        'mmpretrain',
        'pillow>=10.1',
        'pycocotools!=2.0.9,!=2.0.10',
        'pyyaml',
        'rich',
        'safetensors',
        'scipy',
        'setuptools<81',
        'simplejpeg',
        'torch',
        'torchvision',
    ],
    # mmcv and mmcv-lite write the same folder, so neither may be a requirement.
    extras_require={
        'lite': ['mmcv-lite==2.1.0', 'mmengine==0.10.7', 'mmdet==3.3.0', 'mmpretrain==1.2.0'],
        'mmcv': ['mmcv>=2.1.0,<2.2.0'],
        'distill': ['transformers'],
        'onnx': ONNX,
        'seg': SEG,
        'timm': ['timm'],
        'dev': [*CHECKS, *MIM_NEEDS, 'build', 'tensorboard', 'timm', 'transformers', *ONNX, *SEG],
    },
    entry_points={'console_scripts': ['mmevit = mmevit_command:main']},
)
