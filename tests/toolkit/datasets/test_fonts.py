import shutil

from matplotlib import font_manager

from mmevit.toolkit.datasets import fonts

RARE = '\u2316'  # in matplotlib's STIX fonts, and not in its DejaVu Sans


def test_an_installed_font_is_used_or_its_absence_is_named(monkeypatch, capsys):
    installed = []
    monkeypatch.setattr(font_manager, 'findSystemFonts', lambda: installed)
    fonts._file_with.cache_clear()
    assert 'DejaVu' in fonts.font_for('crème', 12).path
    assert not capsys.readouterr().out
    assert 'DejaVu' in fonts.font_for('猫', 12).path
    assert 'No installed font has 猫' in capsys.readouterr().out
    installed += ['absent.ttf', shutil.copy(font_manager.findfont('STIXGeneral'), 'other.ttf')]
    assert fonts.font_for(RARE, 12).path == 'other.ttf'
    fonts._file_with.cache_clear()
