import importlib
import subprocess
import sys
from contextlib import nullcontext

import pytest
from torch.torch_version import TorchVersion

from mmevit.compat import versions


@pytest.mark.parametrize(
    ('name', 'version', 'remedy'),
    [
        ('mmcv', '2.2.0', 'pip install mmcv-lite==2.1.0.*mim install mmcv==2.1.0'),
        ('mmdet', '2.28.2', 'pip install mmdet==3.3.0'),
        ('torch', '1.13.1+cu117', 'upgrade torch torchvision'),
        ('pycocotools', '2.0.10', 'pycocotools>=2.0.11'),
    ],
)
def test_an_unsupported_version_gives_its_remedy(monkeypatch, name, version, remedy):
    monkeypatch.setattr(importlib.import_module(name), '__version__', version, raising=False)
    with pytest.raises(ImportError, match=f'needs {name}.*{remedy}'):
        versions.check_stack()


@pytest.mark.parametrize(
    ('name', 'remedy'),
    [
        ('cv2', 'opencv-python-headless'),
        ('torchvision', 'matching pair'),
        ('mmcv._ext', 'compiled for another torch'),
    ],
)
def test_a_binary_that_will_not_load_gives_its_remedy(monkeypatch, name, remedy):
    def import_module(wanted):
        if wanted == name:
            raise OSError('undefined symbol')
        return importlib.import_module(wanted)

    monkeypatch.setattr(versions, 'import_module', import_module)
    with pytest.raises(ImportError, match=f'{name} .undefined symbol.*{remedy}'):
        versions.check_stack()


def test_no_mmcv_gives_one_error_with_both_remedies():
    code = 'import sys; sys.modules["mmcv"] = None; import mmevit'
    error = subprocess.run([sys.executable, '-c', code], capture_output=True, text=True).stderr
    assert error.count('Traceback') == 1
    assert 'pip install mmcv-lite' in error
    assert 'mim install mmcv' in error


@pytest.mark.integration
@pytest.mark.compiled
def test_import_is_silent_and_classifiers_import_beside_any_transformers():
    code = 'import mmevit; print("imported", flush=True); import mmpretrain.models'
    output = subprocess.check_output([sys.executable, '-c', code], stderr=subprocess.STDOUT)
    assert output.startswith(b'imported')


@pytest.mark.parametrize(('torch_version', 'works'), [('2.4.1', True), ('2.5.0', False)])
def test_an_old_mmengine_needs_an_old_torch(monkeypatch, torch_version, works):
    monkeypatch.setattr('torch.__version__', TorchVersion(torch_version))
    monkeypatch.setattr('mmengine.__version__', '0.10.5')
    with nullcontext() if works else pytest.raises(ImportError, match=r'mmengine>=0\.10\.6'):
        versions.check_stack()
