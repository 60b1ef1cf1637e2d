"""Find the picture of each label file."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...utils.errors import InputError, first_few
from ...utils.files import atomic
from ..images import EXTENSIONS
from ..index import NameIndex, parts_of, real_paths, stem_of, suffix_of, without_suffix, words_in
from ..labels.labelme import image_data, image_path
from ..labels.notes import Caution, Remark, Repair
from ..labels.values import BadRecord
from ..labels.voc import parse_voc
from .layout import Item, Reason, Search

PICTURE_FOLDERS = {'images', 'jpegimages'}
LABEL_FOLDER = re.compile(
    r'(label|annotation|ann|mask|xml|json|txt)s?$|^(labels|annotations)', re.I
)
Closeness = tuple[int, int]  # the parts that two paths end in, and the words in their folders


@dataclass
class Pairs:
    items: list[Item]
    folder: str  # in which the pictures were found
    pictures: list[str]  # all those to account for
    reasons: dict[str, Reason] = field(default_factory=dict)
    remarks: list[Remark] = field(default_factory=list)


def pair(search: Search, format: str, files: Sequence[str], folder: str | None = None) -> Pairs:
    """With the pictures in `folder`, or else in the nearest folder upwards that has any of theirs.

    Only YOLO takes a picture with no label file for background, if labelled ones lie beside it.
    """
    given, own = search.images or folder, set(files)
    declared = _by_image_path(search, files) if format == 'labelme' and not search.images else {}
    others = [file for file in files if file not in declared]
    folder = given or search.root
    pictures = [picture for picture in search.pictures_below(folder) if picture not in own]
    picture_of = declared | _by_name(format, others, pictures, set(declared.values()))
    for above in [] if given or picture_of else _folders_around(search, files):
        around = [picture for picture in search.pictures_below(above) if picture not in own]
        with suppress(InputError):  # several namesakes up there are those of other sets
            picture_of = _by_name(format, files, around, set())
        if picture_of:
            folder, pictures = above, around
            break
    folders = set(map(os.path.dirname, picture_of.values()))
    if folder not in (given, search.root):  # the rest up there is not part of the set
        pictures = [picture for picture in pictures if os.path.dirname(picture) in folders]
    pairs = Pairs([], folder, pictures)
    if format == 'labelme':
        embedded = _unpack(search.root, [file for file in files if file not in picture_of])
        picture_of |= embedded
        renamed = (f for f, picture in declared.items() if stem_of(f) != stem_of(picture))
        stems = set(map(stem_of, pictures))
        pairs.remarks += Remark.naming(Repair.EMBEDDED, embedded.values())
        pairs.remarks += Remark.naming(
            Caution.OTHER_PICTURE, (file for file in renamed if stem_of(file) in stems)
        )

    if picture_of:
        pairs.items = [Item(picture_of[file], file) for file in files if file in picture_of]
        pairs.reasons = {file: Reason.NO_PICTURE for file in files if file not in picture_of}
    elif format in ('voc', 'labelme') and not search.images:
        pairs.items = [Item('', file) for file in files]  # enough to score results against
    else:
        raise InputError(
            f'{files[0]} has no picture in {folder}, nor has any other label file. '
            'Give their folder with --images.'
        )
    labelled = set(picture_of.values())
    for picture in pictures:
        if picture not in labelled and format == 'yolo' and os.path.dirname(picture) in folders:
            pairs.items.append(Item(picture, ''))
        elif picture not in labelled:
            pairs.reasons[picture] = Reason.NO_LABEL_FILE
    return pairs


def _folders_around(search: Search, files: Sequence[str]) -> list[str]:
    """Above a folder of labels, such as labels/train. Above a whole set lie only other sets."""
    names = parts_of(search.root)[::-1]
    if len(names) > 1 and LABEL_FOLDER.search(names[1]):
        return search.folders_above()
    is_flat = search.root in map(os.path.dirname, files)
    return search.folders_above()[
        : is_flat or bool(LABEL_FOLDER.search(os.path.basename(search.root)))
    ]


def stated_picture(format: str, file: str) -> str:
    """The name that a label file gives its picture. It goes stale when files are renamed."""
    with suppress(BadRecord, InputError):  # reading refuses the file, if it is used
        if format == 'voc':
            return parse_voc(file).picture
        if format == 'labelme':
            return image_path(file)
    return re.sub(r'[-_]mask$', '', stem_of(file)) if format == 'masks' else ''


def _by_image_path(search: Search, files: Sequence[str]) -> dict[str, str]:
    """As labelme opens them. Copies of a label file name one picture, and go by their own names."""
    claims = defaultdict(list)
    for file in files:
        stated = stated_picture('labelme', file).replace('\\', '/')
        path = os.path.normpath(os.path.join(os.path.dirname(file), stated))
        if suffix_of(stated) in EXTENSIONS and (picture := search.index.locate(path)):
            claims[picture].append(file)
    return {owners[0]: picture for picture, owners in claims.items() if len(owners) == 1}


def _by_name(
    format: str, files: Sequence[str], pictures: Sequence[str], taken: set[str]
) -> dict[str, str]:
    index = NameIndex({picture: picture for picture in pictures}, by_stem=True)
    matches: dict[str, tuple[list[str], Closeness, bool]] = {}
    for file in files if pictures else ():
        found, length = index.closest(file)
        if not found:  # such as a.jpg.txt
            found, length = index.closest(without_suffix(file))
        is_namesake = bool(found)
        if len(found) != 1 and (stated := parts_of(stated_picture(format, file))):
            named, reach = index.closest(os.path.join(os.path.dirname(file), stated[-1]))
            if not found or set(named) < set(found):
                found, length = named or found, reach or length
        if found:
            words = [set(words_in(os.path.dirname(path))) for path in (file, found[0])]
            matches[file] = found, (length, len(words[0] & words[1])), is_namesake

    # A file that matches worse than most in its folder has lost its picture, and met a namesake.
    counts: dict[str, Counter[Closeness]] = defaultdict(Counter)
    for file, (_, closeness, _) in matches.items():
        counts[os.path.dirname(file)][closeness] += 1
    usual = {folder: max(n, key=lambda each: (n[each], each)) for folder, n in counts.items()}
    claims = defaultdict(list)
    for file, (found, closeness, is_namesake) in matches.items():
        if closeness >= usual[os.path.dirname(file)]:
            claims[_only_picture(file, found)].append(((is_namesake, closeness), file))
    return {_only_file(owners): p for p, owners in claims.items() if p not in taken}


def _only_picture(file: str, pictures: list[str]) -> str:
    if len(pictures) > 1:
        pictures = [p for p in pictures if PICTURE_FOLDERS & set(parts_of(p.lower()))] or pictures
        if len(set(real_paths(pictures))) > 1:
            raise InputError(
                f'{file} could be for any of {first_few(pictures)}. Remove the copies, or give '
                '--images the one folder that was labelled.'
            )
    return pictures[0]


def _only_file(owners: list[tuple[tuple[bool, Closeness], str]]) -> str:
    best = max(rank for rank, _ in owners)
    files = [file for rank, file in owners if rank == best]
    if len(files) > 1 and len(set(real_paths(files))) > 1:
        raise InputError(f'{files[1]} labels the same picture as {files[0]}. Remove one of them.')
    return files[0]


def _unpack(root: str, files: Sequence[str]) -> dict[str, str]:
    """Training reads pictures from files, and the user's folder is never written to."""
    cache = os.environ.get('XDG_CACHE_HOME') or os.path.expanduser('~/.cache')
    folder = Path(cache, 'mmevit', 'pictures', hashlib.sha256(os.fsencode(root)).hexdigest()[:16])
    pictures = {}
    for file in files:
        if data := image_data(file):
            suffix = suffix_of(image_path(file))
            suffix = suffix if suffix in EXTENSIONS else '.png'
            path = folder.absolute() / (without_suffix(os.path.relpath(file, root)) + suffix)
            if not path.exists() or path.read_bytes() != data:
                with atomic(path) as partial:
                    partial.write_bytes(data)
            pictures[file] = str(path)
    return pictures
