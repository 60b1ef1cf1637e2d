"""YOLO datasets whose splits are declared in Ultralytics' data.yaml or in Darknet's obj.data."""

import os
import re
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace

from ....coco.images import EXTENSIONS
from ....coco.paths import is_within, parts_of
from ....utils.errors import InputError, first_few
from ..dataset import Dataset
from ..files import FileIndex, read_rows, read_start, stem_of, suffix_of, with_suffix
from ..formats import yolo
from ..notes import Caution
from ..source import Pair, Source
from ..split_names import WHOLE, ListReader, in_order, refuse_unmatched, split_called, split_in
from ..summary import Layout, Reason, SplitSource
from .pairing import match_images
from .per_image import read_pairs

SUFFIXES = (*yolo.YAML, '.data')


@dataclass
class DataConfig:
    """A parsed data.yaml or obj.data."""

    file: str
    places: dict[str, list[str]]  # for each split: folders, lists or images, as they are stated
    bases: list[str]  # the folders that those may start from
    classes: yolo.ClassList | None = None
    optional: Sequence[str] = ('test',)  # the splits that may be missing from the disk

    @property
    def class_file(self) -> str:
        return self.classes.file if self.classes else ''

    def find(self, place: str, index: FileIndex) -> str | None:
        found = index.resolve(place, *self.bases)
        # Dropping the missing folder of test/images must not lead to images.
        return None if _names_a_split(place) and not _names_a_split(found or '') else found

    def count_found(self, index: FileIndex) -> int:
        return sum(bool(self.find(p, index)) for places in self.places.values() for p in places)


def read(source: Source, declaration: DataConfig) -> Dataset:
    """Read the declared images of each split, with the label files where YOLO looks for them."""
    index, file, root = source.index, declaration.file, declaration.bases[0]
    splits, absent = {}, {}
    for split, places in declaration.places.items():
        images = []
        for place in places:
            found = _images_at(source, declaration, place)
            if found is None and (len(places) > 1 or split not in declaration.optional):
                absent[split] = place
            if not found:
                source.note(Caution.ABSENT, [f'{split}: {place}'])
            images += found or []
        splits[split] = [Pair(each, _label_file_of(each, index)) for each in dict.fromkeys(images)]
    splits = in_order(splits)
    pairs = [pair for pairs in splits.values() for pair in pairs]
    if not pairs:
        places = [place for places in declaration.places.values() for place in places]
        raise InputError(
            f'{file} declares {", ".join(places)}, but no images were found there, starting from '
            f'{root}. Correct its paths, or give the folder of the images with --images.'
        )
    if any(is_within(pair.image, root) for pair in pairs):
        source.seen += index.below(root)
    for folder in {os.path.dirname(path) for pair in pairs for path in pair if path}:
        source.seen += index.listing(folder).files
    if not any(pair.label_file for pair in pairs):
        by_name = _label_files_by_name(replace(source, root=root), file)
        for own in splits.values():
            own[:] = [Pair(image, by_name.get(image, '')) for image, _ in own]
    source.class_file = declaration.class_file
    _note_unused_files(source, declaration, {p.label_file for own in splits.values() for p in own})
    data = read_pairs(source, Layout('yolo', SplitSource.DECLARED, file), splits, root)
    return replace(data, absent=absent)


def choose(source: Source, files: Sequence[str]) -> DataConfig | None:
    """Return the declaration among these files that is the dataset's own, if there is one."""
    found = [each for file in files if (each := declaration_in(source, file))]
    found = [each for each in found if each.count_found(source.index)] or found
    found = [each for each in found if stem_of(each.file) in yolo.USUAL_STEMS] or found
    found = [each for each in found if suffix_of(each.file) in yolo.YAML] or found
    if len({repr((d.places, d.bases, d.classes and d.classes.names)) for d in found}) > 1:
        raise InputError(
            f'{source.root} holds several data files: {first_few([each.file for each in found])}. '
            'Give the one to use.'
        )
    return found[0] if found else None


def declaration_in(source: Source, file: str) -> DataConfig | None:
    """Read a file that was found in the folder, or return None if it declares no dataset.

    A fault in the dataset's own file is an error. Another file may hold the settings of a training
    run, or an example in a copy of Darknet or YOLOv5, and counts only if its paths exist.
    """
    if suffix_of(file) not in SUFFIXES:
        return None
    is_yaml = yolo.may_be_data_yaml(file)
    if not is_yaml and not re.search(r'^\s*train\s*[=:]', read_start(file, 10**5), re.M | re.I):
        return None
    is_usual, is_on_top = stem_of(file) in yolo.USUAL_STEMS, os.path.dirname(file) == source.root
    is_own = (is_yaml or suffix_of(file) == '.data') and (is_usual or is_on_top)
    with nullcontext() if is_own else suppress(InputError):
        declaration = read_declaration(source, file)
        paths_exist = declaration.count_found(source.index) and (is_own or declaration.classes)
        if declaration.places and (paths_exist or (is_own and is_on_top)):
            return declaration
    return None


def read_declaration(source: Source, file: str) -> DataConfig:
    parse = _parse_ultralytics if suffix_of(file) in yolo.YAML else _parse_darknet
    return parse(file, source.index)


def list_as_declaration(source: Source, file: str) -> DataConfig | None:
    """Return a list such as val.txt as a dataset of one split, if its images have YOLO labels."""
    bases = _working_folders(file)
    images, unknown = _listed_images(source, file, bases)
    if unknown or not any(_label_file_of(image, source.index) for image in images):
        return None
    return DataConfig(file, {split_called(stem_of(file)) or WHOLE: [file]}, bases)


def _parse_ultralytics(file: str, index: FileIndex) -> DataConfig:
    content, places = yolo.read_data_yaml(file), {}
    for key, value in content.items():
        if not isinstance(value, dict) and (split := _split_under(key, value)):
            places[split] = value if isinstance(value, list) else [value]
            if not all(isinstance(place, str) for place in places[split]):
                raise InputError(f'{file}: `{key}` must be a path, or a list of them. Correct it.')
    # Ultralytics starts `path` from the working folder, or from the datasets folder of its user.
    path = os.path.expanduser(str(content.get('path', '')).replace('\\', '/'))
    starts = _working_folders(file)
    starts += [os.path.join(start, 'datasets') for start in starts]
    roots = [os.path.abspath(os.path.join(start, path)) for start in starts if parts_of(path)]
    # Roboflow declares all three splits, whether the export has them or not.
    optional = ('val', 'test') if 'roboflow' in content else ('test',)
    classes = yolo.classes_in_yaml(file, content)
    candidates = [
        DataConfig(file, places, [root], classes, optional)
        for root in [*filter(os.path.isdir, roots), os.path.dirname(file)]
    ]
    return max(candidates, key=lambda declaration: declaration.count_found(index))


def _parse_darknet(file: str, index: FileIndex) -> DataConfig:
    rows = (row.partition('=') for row in read_rows(file))
    content = {key.strip().lower(): value.strip() for key, _, value in rows if value.strip()}
    places = {
        split: [value] for key, value in content.items() if (split := _split_under(key, value))
    }
    bases = _working_folders(file)
    names = index.resolve(content['names'], *bases) if 'names' in content else None
    return DataConfig(file, places, bases, yolo.read_classes(names) if names else None)


def _working_folders(file: str) -> list[str]:
    """Return the folders from which the tool that read this file may have been run."""
    home = os.path.dirname(file)
    return [home, os.path.dirname(home), os.getcwd()]


def _split_under(key: str, value: object) -> str | None:
    """Return the split that an entry declares. CVAT's subsets are written NAME: NAME.txt."""
    is_subset = isinstance(value, str) and suffix_of(value) == '.txt' and stem_of(value) == key
    return split_called(key) or (key if is_subset and key != 'names' else None)


def _names_a_split(path: str) -> bool:
    return any(map(split_in, parts_of(path)[-2:]))


def _images_at(source: Source, declaration: DataConfig, place: str) -> list[str] | None:
    """Return the images of a declared folder, list or image, or None if it does not exist."""
    found = declaration.find(place, source.index)
    if found and suffix_of(found) in EXTENSIONS:
        return [found]
    if found and not os.path.isdir(found):
        images, unknown = _listed_images(source, found, declaration.bases)
        if not images:
            refuse_unmatched(found, unknown)
        source.note(Caution.NOT_THERE, unknown)
        return images
    if found and (images := source.images_below(found)):
        return images
    # If the images are kept elsewhere, their label files show which of them are meant.
    labels = declaration.find(place.replace('images', 'labels'), source.index)
    if labels and source.images and (files := with_suffix(source.index.below(labels), '.txt')):
        source.seen += source.index.below(source.images)
        return list(match_images(source, 'yolo', files).image_of.values())
    return [] if found else None


def _listed_images(source: Source, file: str, bases: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the images on a list, and the rows that name none."""
    home = os.path.dirname(file)
    images, unknown, by_name = [], [], None
    for row in read_rows(file):
        starts = [home, *bases] if row.startswith(('./', '.\\')) else [*bases, home]
        found = source.index.resolve(row, *starts) if suffix_of(row) in EXTENSIONS else None
        if not found:
            folder = source.images or bases[0]
            by_name = by_name or ListReader({path: path for path in source.images_below(folder)})
            found = by_name.find(row, file)
        if found:
            images.append(found)
        elif not row.startswith('#'):
            unknown.append(row)
    return images, unknown


def _label_file_of(image: str, index: FileIndex) -> str:
    """Look in labels/ for the last images/, as Ultralytics does, and then beside the image."""
    folder, name = os.path.split(os.path.splitext(image)[0] + '.txt')
    linked = [os.path.realpath(folder)] if os.path.islink(folder) else []
    for parts in (each.split(os.sep) for each in (folder, *linked)):
        swaps = [i for i, part in enumerate(parts) if part.lower() in ('images', 'jpegimages')]
        mirrored = [[*parts[:i], 'labels', *parts[i + 1 :]] for i in swaps[-1:]]
        for place in (*mirrored, parts):
            if found := index.locate(os.sep.join([*place, name])):
                return found
    return ''


def _label_files_by_name(source: Source, declared_by: str) -> dict[str, str]:
    """Return each image's label file, for a dataset that has none where YOLO would look."""
    files = [file for file in with_suffix(source.files, '.txt') if yolo.detect(file)]
    if not files:
        raise InputError(
            f'None of the images that {declared_by} declares has a label file. '
            'Put the labels of images/NAME.jpg in labels/NAME.txt.'
        )
    return {image: file for file, image in match_images(source, 'yolo', files).image_of.items()}


def _note_unused_files(source: Source, declaration: DataConfig, used: set[str]) -> None:
    """Record the label files that no split uses, and the lists that name other classes."""
    folders, declared = set(map(os.path.dirname, used)), declaration.classes
    stems, disagreeing = set(map(stem_of, with_suffix(source.seen, *EXTENSIONS))), []
    for file in sorted(set(with_suffix(source.seen, '.txt')) - used):
        if os.path.basename(file).lower() in yolo.NAME_FILES:
            is_beside_labels = os.path.dirname(file) in folders
            if is_beside_labels and declared and not declared.agrees(yolo.read_classes(file)):
                disagreeing.append(file)
        elif yolo.detect(file) or 'labels' in parts_of(file.lower())[-3:-1]:
            source.label_files.append(file)
            source.reasons[file] = Reason.NOT_NAMED if stem_of(file) in stems else Reason.NO_IMAGE
    source.note(Caution.OTHER_CLASSES, disagreeing)
