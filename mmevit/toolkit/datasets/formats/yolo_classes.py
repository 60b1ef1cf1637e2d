"""The files that name YOLO's classes."""

import os
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import yaml

from ....coco.paths import is_within
from ....utils.errors import InputError, first_few
from ..files import read_rows, read_start, read_text, stem_of, suffix_of
from ..layouts.layout import ClassList, Search

NAME_FILES = ('classes.txt', 'labels.txt', '_darknet.labels')
USUAL_STEMS = ('data', 'dataset', 'obj')
YAML = ('.yaml', '.yml')
MOST_CLASSES = 100_000


def read_data_yaml(file: str) -> dict[str, Any]:
    try:
        # This loader builds only text, lists and dicts, and so keeps a class named `no` or `01`.
        content = yaml.load(read_text(file), yaml.BaseLoader)
    except (RecursionError, yaml.YAMLError) as error:
        cause = ' '.join(str(error).split())
        raise InputError(f'{file} is not valid YAML: {cause}. Correct it.') from None
    entries = content.items() if isinstance(content, dict) else ()
    return {key.lower(): value for key, value in entries if value not in ('', '~', 'null')}


def may_be_data_yaml(file: str) -> bool:
    """Without parsing it, so that some other program's file cannot block the reading."""
    if suffix_of(file) not in YAML:
        return False
    has_names = re.search(r"""(^|[{,])\s*["']?names["']?\s*:""", read_start(file, 10**6), re.M)
    return bool(has_names) or stem_of(file) in USUAL_STEMS


def classes_in_yaml(file: str, content: dict[str, Any]) -> ClassList | None:
    names, count = content.get('names'), str(content.get('nc', ''))
    if names is None and count.isdecimal() and len(count) < len(str(MOST_CLASSES)):
        names = [f'class_{label}' for label in range(int(count))]  # as Ultralytics calls them
    if not names:
        return None
    if isinstance(names, dict):
        names = [names.get(str(label)) for label in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(f'{file}: `names` must be a list, or be numbered 0, 1, 2... Correct it.')
    if not all(name.strip() for name in names):
        raise InputError(f'{file}: a class has no name. Put quotes around one that starts with #.')
    if count.isdecimal() and count != str(len(names)):
        raise InputError(
            f'{file} has nc: {count}, but {len(names)} names. Make them agree, and put quotes '
            'around a name that holds a comma or a #.'
        )
    shape = content.get('kpt_shape', ['0', '0'])
    if not re.fullmatch(r"\['\d{1,5}', '\d'\]", str(shape)):
        raise InputError(f'{file}: `kpt_shape` must be two numbers, such as [17, 3]. Correct it.')
    return ClassList(file, tuple(map(str.strip, names)), int(shape[0]) * int(shape[1]))


def classes_in_rows(file: str) -> ClassList:
    return ClassList(file, tuple(read_rows(file)))


def class_list(file: str) -> ClassList | None:
    if may_be_data_yaml(file):
        content = read_data_yaml(file)
        return classes_in_yaml(file, content) if 'names' in content else None
    if suffix_of(file) == '.names' or os.path.basename(file).lower() in NAME_FILES:
        found = classes_in_rows(file)
        return found if found.names else None
    return None


def agree(first: ClassList, second: ClassList) -> bool:
    """Whether one list starts with the other: labelImg adds to its list as classes are drawn."""
    return all(a == b for a, b in zip(first.names, second.names, strict=False))


class ClassLists:
    """Each folder of labels goes by the list that is nearest to it, as in labelImg."""

    def __init__(self, search: Search) -> None:
        self.search = search
        self.for_folder = cache(self._for_folder)
        self._anywhere = cache(self._elsewhere)

    def _for_folder(self, folder: str) -> ClassList:
        if found := _one_of(self.search.index.listing(folder).files):
            return found
        if folder != self.search.root and is_within(folder, self.search.root):
            return self.for_folder(os.path.dirname(folder))
        return self._anywhere()

    def _elsewhere(self) -> ClassList:
        index, root = self.search.index, self.search.root
        above = (index.listing(folder).files for folder in self.search.folders_above())
        for files in (self.search.files, *above):
            if found := _one_of(files):
                return found
        raise InputError(
            f'Nothing in or above {root} names the YOLO classes. '
            'Add classes.txt, with a name a row.'
        )


def _one_of(files: Iterable[str]) -> ClassList | None:
    lists = list(filter(None, map(class_list, files)))
    longest = max(lists, key=lambda each: (len(each.names), each.key_point_values), default=None)
    if longest and not all(agree(longest, other) for other in lists):
        raise InputError(
            f'{first_few([each.file for each in lists])} name different classes, and nothing shows '
            'which the labels were made with. Put the right one in each folder of labels, as '
            'classes.txt.'
        )
    return longest
