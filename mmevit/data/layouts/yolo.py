"""The layouts that Ultralytics' data.yaml and Darknet's .data file declare."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...utils.errors import InputError
from ..files import read_rows
from ..images import EXTENSIONS
from ..index import FileIndex, is_within, parts_of, stem_of, suffix_of, with_suffix
from ..labels.notes import Caution, Remark
from ..labels.yolo import ClassList
from .class_lists import NAME_FILES, agree, classes_in_rows, classes_in_yaml, read_data_yaml
from .label_files import format_of
from .layout import Item, Kind, Layout, Reason, Search
from .pairing import pair
from .split_names import Lists, in_order, refuse_unmatched, split_called, split_in


@dataclass
class Declaration:
    file: str
    places: dict[str, list[str]]  # for each split: folders, lists or pictures, as they are stated
    bases: list[str]  # the folders that those may start from
    classes: ClassList | None
    may_lack: Sequence[str] = ('test',)

    def find(self, place: str, index: FileIndex) -> str | None:
        found = index.resolve(place, *self.bases)
        # Dropping the missing folder of test/images must not lead to images.
        stated, actual = ([split_in(p) for p in parts_of(x)[-2:]] for x in (place, found or ''))
        return None if any(stated) and not any(actual) else found

    def count_found(self, index: FileIndex) -> int:
        return sum(bool(self.find(p, index)) for places in self.places.values() for p in places)


def read_ultralytics(file: str, index: FileIndex) -> Declaration:
    content, home = read_data_yaml(file), os.path.dirname(file)
    places = {}
    for key, value in content.items():
        if not isinstance(value, dict) and (split := _split_under(key, value)):
            places[split] = value if isinstance(value, list) else [value]
            if not all(isinstance(place, str) for place in places[split]):
                raise InputError(f'{file}: `{key}` must be a path, or a list of them. Correct it.')
    # Ultralytics starts `path` from the working folder, or from the datasets folder of its user.
    path = os.path.expanduser(str(content.get('path', '')).replace('\\', '/'))
    starts = [home, os.path.dirname(home), os.getcwd()]
    starts += [os.path.join(start, 'datasets') for start in starts]
    roots = [os.path.abspath(os.path.join(start, path)) for start in starts if parts_of(path)]
    # Roboflow declares all three splits, whether the export has them or not.
    may_lack = ('val', 'test') if 'roboflow' in content else ('test',)
    classes = classes_in_yaml(file, content)
    options = [
        Declaration(file, places, [root], classes, may_lack)
        for root in [*filter(os.path.isdir, roots), home]
    ]
    return max(options, key=lambda declaration: declaration.count_found(index))


def read_darknet(file: str, index: FileIndex) -> Declaration:
    """Its paths start from where Darknet is run: usually the folder above the file's."""
    rows = (row.partition('=') for row in read_rows(file))
    content = {key.strip().lower(): value.strip() for key, _, value in rows if value.strip()}
    home = os.path.dirname(file)
    bases = [home, os.path.dirname(home), os.getcwd()]
    places = {
        split: [value] for key, value in content.items() if (split := _split_under(key, value))
    }
    names = index.resolve(content['names'], *bases) if 'names' in content else None
    return Declaration(file, places, bases, classes_in_rows(names) if names else None)


def _split_under(key: str, value: object) -> str | None:
    """CVAT writes each subset under its own name, with a list."""
    is_list = isinstance(value, str) and suffix_of(value) == '.txt'
    return split_called(key) or (key if is_list and stem_of(str(value)) == key != 'names' else None)


def declared_layout(search: Search, declaration: Declaration) -> Layout:
    index, file, root = search.index, declaration.file, declaration.bases[0]
    layout = Layout('yolo', Kind.DECLARED, {}, root, file, classes=declaration.classes)
    for split, places in declaration.places.items():
        pictures = []
        for place in places:
            found = _pictures_at(search, declaration, place, layout)
            if found is None and (len(places) > 1 or split not in declaration.may_lack):
                layout.absent[split] = place
            if not found:
                layout.remarks += Remark.naming(Caution.ABSENT, [f'{split}: {place}'])
            pictures += found or []
        layout.splits[split] = [Item(p, label_file_of(p, index)) for p in dict.fromkeys(pictures)]
    layout.splits = in_order(layout.splits)
    items = [item for items in layout.splits.values() for item in items]
    if not items:
        places = [place for places in declaration.places.values() for place in places]
        raise InputError(
            f'{file} declares {", ".join(places)}, but no pictures are there, from {root}. '
            'Correct its paths, or give the folder of the pictures with --images.'
        )
    if any(is_within(item.picture, root) for item in items):
        layout.files += index.below(root)
    for folder in {os.path.dirname(path) for item in items for path in item if path}:
        layout.files += index.listing(folder).files
    if not any(item.label_file for item in items):
        _pair_by_name(Search(root, search.images, index), layout)
    _explain_the_rest(layout)
    return layout


def label_file_of(picture: str, index: FileIndex) -> str:
    """Where Ultralytics looks, in labels/ for the last images/, or else where Darknet does."""
    for path in _with_real_folder(picture):
        *folders, name = (os.path.splitext(path)[0] + '.txt').split(os.sep)
        swaps = [i for i, part in enumerate(folders) if part.lower() in ('images', 'jpegimages')]
        places = [[*folders[:i], 'labels', *folders[i + 1 :]] for i in swaps[-1:]]
        for place in (*places, folders):
            if found := index.locate(os.sep.join([*place, name])):
                return found
    return ''


def _with_real_folder(picture: str) -> Iterator[str]:
    """Ultralytics follows a link to a split's folder before it looks for the labels."""
    yield picture
    folder, name = os.path.split(picture)
    if os.path.islink(folder):
        yield os.path.join(os.path.realpath(folder), name)


def _pictures_at(
    search: Search, declaration: Declaration, place: str, layout: Layout
) -> list[str] | None:
    found = declaration.find(place, search.index)
    if found and suffix_of(found) in EXTENSIONS:
        return [found]
    if found and not os.path.isdir(found):
        pictures, unknown = listed_pictures(search, found, declaration.bases)
        if not pictures:
            refuse_unmatched(found, unknown)
        layout.remarks += Remark.naming(Caution.NOT_THERE, unknown)
        return pictures
    if found and (pictures := search.pictures_below(found)):
        return pictures
    # Where the pictures are kept elsewhere, their labels show which are meant.
    labels = declaration.find(place.replace('images', 'labels'), search.index)
    if labels and search.images and (files := with_suffix(search.index.below(labels), '.txt')):
        layout.files += search.index.below(search.images)
        return [picture for picture, file in pair(search, 'yolo', files).items if file]
    return [] if found else None


def listed_pictures(search: Search, file: str, bases: Sequence[str]) -> tuple[list[str], list[str]]:
    """The pictures on a list, and the rows that name none."""
    home = os.path.dirname(file)
    pictures, unknown, by_name = [], [], None
    for row in read_rows(file, comments=False):
        starts = [home, *bases] if row.startswith(('./', '.\\')) else [*bases, home]
        found = search.index.resolve(row, *starts) if suffix_of(row) in EXTENSIONS else None
        if not found:
            by_name = by_name or Lists(
                {p: p for p in search.pictures_below(search.images or bases[0])}
            )
            found = next(iter(by_name.find(row, file)), None)
        if found:
            pictures.append(found)
        elif not row.startswith('#'):
            unknown.append(row)
    return pictures, unknown


def _pair_by_name(search: Search, layout: Layout) -> None:
    """No label file is where the tool would look, as when their folder has another name."""
    files = [file for file in with_suffix(search.files, '.txt') if format_of(file) == 'yolo']
    if not files:
        raise InputError(
            f'None of the pictures that {layout.declared_by} declares has a label file. '
            'Put the labels of images/NAME.jpg in labels/NAME.txt.'
        )
    label_files = dict(pair(search, 'yolo', files).items)
    for items in layout.splits.values():
        items[:] = [Item(picture, label_files.get(picture, '')) for picture, _ in items]


def _explain_the_rest(layout: Layout) -> None:
    used = {item.label_file for items in layout.splits.values() for item in items}
    folders = set(map(os.path.dirname, used))
    others = []
    for file in with_suffix(dict.fromkeys(layout.files), '.txt'):
        if file in used:
            layout.label_files.append(file)
        elif os.path.basename(file).lower() in NAME_FILES:
            if os.path.dirname(file) in folders and layout.classes:
                others += [] if agree(classes_in_rows(file), layout.classes) else [file]
        elif format_of(file) == 'yolo' or 'labels' in parts_of(file.lower())[-3:-1]:
            layout.label_files.append(file)
    pictures = {stem_of(file) for file in with_suffix(layout.files, *EXTENSIONS)}
    for file in layout.label_files:
        if file not in used and stem_of(file) not in pictures:
            layout.reasons[file] = Reason.NO_PICTURE
    layout.remarks += Remark.naming(Caution.OTHER_CLASSES, others)
