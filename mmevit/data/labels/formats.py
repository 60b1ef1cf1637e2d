"""Tell the format of some labels, and read them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from ...utils.errors import InputError, check_choice, first_few
from ..files import read_json, read_rows
from .builder import LabelSetBuilder
from .coco import read_coco
from .folder import Pictures, files_below, stem_of, with_suffix
from .label_set import LabelSet
from .labelme import read_labelme
from .png_masks import read_png_masks
from .voc import read_voc
from .yolo import class_names, looks_like_yolo, read_yolo

FORMATS = ('coco', 'voc', 'yolo', 'labelme', 'masks')
LEVELS = 2  # of folders above the labels, in which their pictures and class names may lie


def read_labels(
    source: str, images: str | None = None, format: str | None = None
) -> tuple[LabelSet, str | None]:
    """The labels, and the folder that their file names start from if that is known.

    Args:
        source: A COCO file, a folder of labels, a YOLO data file, or a text file that lists one
            split's pictures, as VOC's ImageSets and Darknet do.
    """
    check_choice('format', format, (None, *FORMATS))
    path = Path(source).absolute()
    if not path.exists():
        raise InputError(f'{source} does not exist. Give a label file, or a folder of them.')
    if images and not Path(images).is_dir():
        raise InputError(f'{images} is not a folder. Give --images the folder of the images.')
    if path.is_file() and path.suffix.lower() not in ('.txt', '.yaml', '.yml', '.data', '.xml'):
        return read_coco(source), images
    listed = read_rows(path) if path.suffix.lower() == '.txt' and path.is_file() else None
    folder = path if path.is_dir() else path.parent
    if listed is not None and folder.parent.name.lower() == 'imagesets':
        folder = folder.parents[1]
    format, files = detect_format(folder, format, may_be_coco=listed is None)
    if format == 'coco' and len(files) > 1:
        raise InputError(f'{folder} holds several COCO files: {first_few(files)}. Give one.')
    if format == 'coco':
        return read_coco(files[0]), images

    pictures = Pictures(Path(images).absolute(), files) if images else _pictures_near(folder, files)
    builder = LabelSetBuilder(source, pictures)
    if format == 'yolo':
        files = _with_namesakes(files, folder, pictures)
    # Only YOLO takes a picture with no label file for background.
    unlabelled = pictures.paths if format == 'yolo' else []
    wanted = files if listed is None else _listed(files, listed, source, unlabelled)
    if path.suffix.lower() == '.xml':
        wanted = [path]
    if format == 'voc':
        labels = read_voc(builder, files, set(wanted))
    elif format == 'labelme':
        labels = read_labelme(builder, wanted)
    elif format == 'masks':
        labels = read_png_masks(builder, wanted, files_below(files[0].parents[1]))
    else:
        backgrounds = _backgrounds(pictures, files, listed)
        labels = read_yolo(builder, wanted, backgrounds, _yolo_names(path, folder))
    if listed is None and format != 'yolo':
        labels.skipped['pictures with no label file'] = len(_backgrounds(pictures, files, None))
    return labels, str(pictures.folder) if pictures.paths else None


def detect_format(
    folder: Path, asked: str | None = None, may_be_coco: bool = True
) -> tuple[str, list[Path]]:
    """The format of the labels below a folder, and their files."""
    files = files_below(folder)
    json_files = {file: _json_format(file) for file in with_suffix(files, '.json')}
    pngs = with_suffix(files, '.png')
    found = {
        'coco': [file for file, kind in json_files.items() if kind == 'coco' and may_be_coco],
        'labelme': [file for file, kind in json_files.items() if kind == 'labelme'],
        'voc': with_suffix(files, '.xml'),
        'yolo': [file for file in with_suffix(files, '.txt') if looks_like_yolo(file)],
        'masks': [file for file in pngs if file.parent.name.lower() == 'segmentationobject'],
    }
    if not found['masks'] and (asked == 'masks' or not any(found.values())):
        found['masks'] = [f for f in pngs if f.parent.name.lower().endswith(('mask', 'masks'))]
    if not asked and {f.stem for f in found['voc']} <= {f.stem for f in found['masks']}:
        found['voc'] = []  # they only name the masks' classes
    present = {kind: paths for kind, paths in found.items() if paths and asked in (None, kind)}
    if not present:
        raise InputError(
            f'{folder} holds no {asked or "COCO, VOC, YOLO, labelme or PNG mask"} labels. '
            'Give the folder that the labelling tool wrote.'
        )
    if len(present) > 1:
        kinds = ' and '.join(f'{kind} ({paths[0]})' for kind, paths in present.items())
        raise InputError(
            f'{folder} holds labels in several formats: {kinds}. Give the folder or the file of '
            'one, or choose with `mmevit convert --format`.'
        )
    return next(iter(present.items()))


def _json_format(file: Path) -> str | None:
    content = read_json(file)
    if not isinstance(content, dict):
        return None
    return 'labelme' if 'shapes' in content else 'coco' if 'images' in content else None


def _pictures_near(folder: Path, files: Sequence[Path]) -> Pictures:
    """Those below the labels' folder, or else below the nearest one above that has theirs."""
    for parent in (folder, *folder.parents[:LEVELS]):
        if parent != folder and parent in (Path.home(), Path(parent.root)):
            break
        pictures = Pictures(parent, files)
        stems = {path.stem.casefold() for path in pictures.paths}
        if any(file.stem.casefold().removesuffix('_mask') in stems for file in files):
            return pictures
    return Pictures(folder, files)


def _with_namesakes(files: list[Path], folder: Path, pictures: Pictures) -> list[Path]:
    """A text file with a picture's name holds its labels, also if it is empty or damaged."""
    stems = {path.stem.casefold() for path in pictures.paths}
    named = [f for f in with_suffix(files_below(folder), '.txt') if f.stem.casefold() in stems]
    return sorted({*files, *named})


def _listed(
    files: Sequence[Path], rows: Sequence[str], source: str, unlabelled: Sequence[Path]
) -> list[Path]:
    allowed = {path.stem.casefold() for path in unlabelled}
    by_stem = defaultdict(list)
    for file in files:
        by_stem[file.stem.casefold()].append(file)
    wanted = []
    for row in rows:
        namesakes = by_stem[stem_of(row)]
        # Where splits reuse names, the row's folders tell them apart.
        folders = set(PureWindowsPath(row).parent.parts)
        shared = [len(folders & set(file.parent.parts)) for file in namesakes]
        best = [file for file, n in zip(namesakes, shared, strict=True) if n == max(shared)]
        if len(best) > 1 or not (best or stem_of(row) in allowed):
            cause = (
                f'could be any of {first_few(best)}' if best else 'has no label file or is missing'
            )
            raise InputError(f'{source} lists {row!r}, which {cause}. Correct that row.')
        wanted += best
    return list(dict.fromkeys(wanted))


def _backgrounds(pictures: Pictures, files: Sequence[Path], listed: list[str] | None) -> set[Path]:
    """The pictures with no label file that lie beside labelled ones."""
    labelled = {path for file in files if (path := pictures.find(file))}
    folders = {path.parent for path in labelled}
    bare = {path for path in pictures.paths if path.parent in folders} - labelled
    if listed is None:
        return bare
    stems = set(map(stem_of, listed))
    return {path for path in bare if path.stem.casefold() in stems}


def _yolo_names(source: Path, folder: Path) -> list[str]:
    above = [sorted(parent.iterdir()) for parent in folder.parents[:LEVELS]]
    for files in ([source], files_below(folder), *above):
        if names := class_names([file for file in files if file.is_file()]):
            return names
    raise InputError(
        f'Nothing in or above {folder} names the YOLO classes. Add classes.txt, with a name a row.'
    )
