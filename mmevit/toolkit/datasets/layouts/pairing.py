"""Find the image of each label file."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from ....coco.notes import Remark
from ....coco.paths import fold, parts_of
from ....utils.errors import InputError, first_few
from ..files import real_paths, stem_of, suffix_of, without_suffix
from ..split_names import in_other_splits, split_called
from ..summary import Reason
from .layout import Item, Search

IMAGE_FOLDERS = {'images', 'jpegimages'}
LABEL_FOLDER = re.compile(
    r'(label|annotation|ann|mask|xml|json|txt)s?$|^(labels|annotations)', re.I
)
# A word that says what a folder holds, and not which part of the dataset.
CONTENT_WORD = re.compile(
    r'\w*(image|mask|label|annotation)s?|(img|pic|picture|photo|frame|jpe?g|png)s?'
    r'|(ann|anno|annot|xml|json|txt)s?|gt|yolo|voc|labelme|segmentationobject'
)
EXPECTED_TREE = """
  images/train/a.jpg    or    train/a.jpg
  labels/train/a{suffix}          train/a{suffix}"""
Place = tuple[str, ...]


@dataclass
class Matches:
    image_of: dict[str, str]  # by label file
    folder: str  # in which the images were found
    pictures: list[str]  # all those to account for


@dataclass
class Pairs:
    items: list[Item]
    folder: str
    pictures: list[str]
    reasons: dict[str, Reason] = field(default_factory=dict)
    remarks: list[Remark] = field(default_factory=list)


def find_images(
    search: Search,
    files: Sequence[str],
    folder: str | None = None,
    stated_image: Callable[[str], str] | None = None,
    known: Mapping[str, str] | None = None,
) -> Matches:
    """In `folder`, or else in the nearest folder upwards that has any of theirs.

    Args:
        stated_picture: Gives the name that a label file has for its image, or ''.
        known: The images of the label files that have found theirs already.
    """
    given, own, known = search.images or folder, set(files), known or {}
    folder = given or search.root
    pictures = [picture for picture in search.images_below(folder) if picture not in own]
    by_name = _by_name([file for file in files if file not in known], pictures, stated_image)
    taken = set(known.values())
    image_of = {**known, **{f: picture for f, picture in by_name.items() if picture not in taken}}
    if given or image_of:
        return Matches(image_of, folder, pictures)
    for above in _folders_around(search, files):
        around = [picture for picture in search.images_below(above) if picture not in own]
        with suppress(InputError):  # several namesakes up there are those of other sets
            image_of = _by_name(files, around, stated_image)
        if image_of:  # the other folders up there are not part of the dataset
            folders = set(map(os.path.dirname, image_of.values()))
            return Matches(image_of, above, [p for p in around if os.path.dirname(p) in folders])
    return Matches({}, folder, pictures)


def as_pairs(files: Sequence[str], matches: Matches, needs_images: bool) -> Pairs:
    """Without `needs_pictures` none need be there, since results can be scored without them."""
    image_of, pairs = matches.image_of, Pairs([], matches.folder, matches.pictures)
    if image_of:
        pairs.items = [Item(image_of[file], file) for file in files if file in image_of]
        pairs.reasons = {file: Reason.NO_IMAGE for file in files if file not in image_of}
    elif needs_images:
        raise InputError(
            f'{files[0]} has no image in {matches.folder}, nor has any other label file. '
            'Give their folder with --images.'
        )
    else:
        pairs.items = [Item('', file) for file in files]
    labelled = set(image_of.values())
    pairs.reasons |= {p: Reason.NO_LABEL_FILE for p in matches.pictures if p not in labelled}
    return pairs


def _folders_around(search: Search, files: Sequence[str]) -> list[str]:
    """The folders above the root in which to look for images, if the root holds only labels."""
    parent, name = os.path.split(search.root)
    if LABEL_FOLDER.search(os.path.basename(parent)):
        return search.folders_above()
    if LABEL_FOLDER.search(name) or search.root in map(os.path.dirname, files):
        return search.folders_above()[:1]
    return []


def _by_name(
    files: Sequence[str], pictures: Sequence[str], stated_image: Callable[[str], str] | None
) -> dict[str, str]:
    """Pair each label file with the image of its name, in the folder that mirrors its own."""
    if not pictures:
        return {}
    stems = set(map(stem_of, pictures))
    names_by_folder: dict[str, dict[str, str]] = defaultdict(dict)
    for file in files:
        if name := _image_name(file, stems, stated_image):
            names_by_folder[os.path.dirname(file)][file] = name

    places, claims = _Places(pictures), defaultdict(list)
    for folder, names in names_by_folder.items():
        mirror = places.mirror_of(folder, set(map(stem_of, names.values())))
        for file, name in names.items():
            beside = places.ending_in(mirror).get(stem_of(name), [])
            found = beside or places.below(mirror).get(stem_of(name), [])
            found = [picture for picture in found if not in_other_splits(file, picture)]
            if found:
                is_own_name = name in (file, without_suffix(file))
                claim = _Claim(file, is_own_name, len(mirror) if beside else 0)
                claims[_only_image(file, found, stated_image)].append(claim)
    return {_only_file(owners): picture for picture, owners in claims.items()}


def _image_name(file: str, stems: Container[str], stated_image: Callable[[str], str] | None) -> str:
    """The label file's own name, or else the one that it states, which goes stale on renaming."""
    for name in (file, without_suffix(file)):  # the second for a.jpg.txt
        if stem_of(name) in stems:
            return name
    stated = parts_of(stated_image(file)) if stated_image else []
    return stated[-1] if stated and stem_of(stated[-1]) in stems else ''


class _Claim(NamedTuple):
    file: str
    is_own_name: bool  # or else it found the image by the name that it states
    shared_words: int  # at the end of the two places


class _Places:
    """Images by stem, for each end of a place and for each start of one."""

    def __init__(self, pictures: Sequence[str]) -> None:
        self._by_end: dict[Place, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._by_start: dict[Place, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for picture in pictures:
            place, stem = _place_of(os.path.dirname(picture)), stem_of(picture)
            for cut in range(len(place) + 1):
                self._by_end[place[cut:]][stem].append(picture)
                self._by_start[place[:cut]][stem].append(picture)

    def ending_in(self, end: Place) -> Mapping[str, list[str]]:
        return self._by_end.get(end, {})

    def below(self, place: Place) -> Mapping[str, list[str]]:
        return self._by_start.get(place, {})

    def mirror_of(self, folder: str, stems: set[str]) -> Place:
        """The longest end of the folder's place at which an image has one of these stems."""
        place = _place_of(folder)
        ends = (place[cut:] for cut in range(len(place)))
        return next((end for end in ends if any(s in self.ending_in(end) for s in stems)), ())


@lru_cache(4096)
def _place_of(folder: str) -> Place:
    """A folder's words without those like `images`: day1/labels and images/day1 are one place."""
    words = re.findall(r'[^\W_]+', fold(folder))
    return tuple(split_called(word) or word for word in words if not CONTENT_WORD.fullmatch(word))


def _only_image(file: str, pictures: list[str], stated_image: Callable[[str], str] | None) -> str:
    """Each test in turn drops the candidates that fail it, unless all do."""
    if len(pictures) == 1:
        return pictures[0]
    own = os.path.basename(without_suffix(file))
    stated = parts_of(stated_image(file))[-1:] if stated_image else []
    tests: list[Callable[[str], object]] = [
        lambda picture: os.path.dirname(picture) == os.path.dirname(file),
        lambda picture: os.path.basename(picture) in (own, *stated),
        lambda picture: os.path.basename(without_suffix(picture)) == own,
        lambda picture: IMAGE_FOLDERS & set(parts_of(picture.lower())),
    ]
    for test in tests:
        pictures = list(filter(test, pictures)) or pictures
    if len(set(real_paths(pictures))) > 1:
        raise InputError(
            f'{file} could be for any of {first_few(pictures)}. Remove the copies, give --images '
            'the one folder that was labelled, or name the folders alike:'
            + EXPECTED_TREE.format(suffix=suffix_of(file))
        )
    return pictures[0]


def _only_file(claims: list[_Claim]) -> str:
    strength = attrgetter('is_own_name', 'shared_words')
    strongest = max(map(strength, claims))
    files = [claim.file for claim in claims if strength(claim) == strongest]
    if len(files) > 1 and len(set(real_paths(files))) > 1:
        raise InputError(
            f'{files[1]} labels the same image as {files[0]}. Remove one of them, or name the '
            'folders alike:' + EXPECTED_TREE.format(suffix=suffix_of(files[0]))
        )
    return files[0]
