"""Find the image of each label file."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from ....coco.images import EXTENSIONS
from ....coco.notes import Repair
from ....coco.paths import fold, parts_of
from ....utils.errors import InputError, first_few
from ..files import common_folder, real_paths, stem_of, suffix_of, without_suffix
from ..formats import FORMATS, labelme
from ..name_index import NameIndex
from ..notes import Caution
from ..source import Pair, Source
from ..split_names import ListReader, in_other_splits, split_called
from ..summary import Reason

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
StatedImage = Callable[[str], str]  # returns the name that a label file states for its image


class Matches(NamedTuple):
    image_of: dict[str, str]  # by label file
    folder: str  # in which the images were found
    images: list[str]  # all that are there, with a label file or not


def pair_files(
    source: Source, format: str, files: Sequence[str], folder: str | None = None
) -> tuple[list[Pair], str]:
    """Return the pairs and the folder of the images, and note the files that are left over.

    VOC and labelme state the sizes of the images, so they can be scored without them.
    """
    image_of, folder, images = match_images(source, format, files, folder)
    pairs = [Pair(image_of.get(f, ''), f) for f in files if f in image_of or not image_of]
    labelled = set(image_of.values())
    if format == 'yolo':  # it needs no label file for a background beside labelled images
        folders = set(map(os.path.dirname, labelled))
        beside = [image for image in images if os.path.dirname(image) in folders]
        pairs += [Pair(image, '') for image in beside if image not in labelled]
    used = {pair.image for pair in pairs}
    source.label_files += files
    source.seen += images
    source.reasons |= {image: Reason.NO_LABEL_FILE for image in images if image not in used}
    source.reasons |= {f: Reason.NO_IMAGE for f in files if image_of and f not in image_of}
    return pairs, folder


def match_images(
    source: Source, format: str, files: Sequence[str], folder: str | None = None
) -> Matches:
    """Look in `folder`, or else in the root, or else in the nearest folder above that has any."""
    stated_image, given, own = FORMATS[format].stated_image, source.images or folder, set(files)
    folder = given or source.root
    images = [image for image in source.images_below(folder) if image not in own]
    image_of = _by_stated_path(source, files, images) if format == 'labelme' else {}
    taken = set(image_of.values())
    by_name = _by_name([file for file in files if file not in image_of], images, stated_image)
    image_of |= {file: image for file, image in by_name.items() if image not in taken}
    for above in [] if given or image_of else _folders_around(source, files):
        around = [image for image in source.images_below(above) if image not in own]
        with suppress(InputError):  # several of one name up there belong to other datasets
            image_of = _by_name(files, around, stated_image)
        if image_of:
            used = set(map(os.path.dirname, image_of.values()))
            folder, images = above, [image for image in around if os.path.dirname(image) in used]
            break
    if format == 'labelme':
        embedded = labelme.unpack_images(source.root, [f for f in files if f not in image_of])
        source.note(Repair.EMBEDDED, embedded.values())
        image_of |= embedded
    if not image_of and (source.images or format in ('yolo', 'masks')):
        raise InputError(
            f'{files[0]} has no image in {folder}, nor has any other label file. '
            'Give the folder of the images with --images.'
        )
    return Matches(image_of, folder, images)


def list_reader(pairs: Sequence[Pair]) -> ListReader[Pair]:
    """Return a reader for text files that list these images."""
    paths = {pair: pair.image or pair.label_file for pair in pairs}
    start = len(common_folder(paths.values()))
    return ListReader({pair: path[start:] for pair, path in paths.items()})


def missing_rows(source: Source, rows: Sequence[str]) -> list[str]:
    """Return the rows of a list that name no image at all, not even one without a label file."""
    unlabelled = {path: path for path, why in source.reasons.items() if why is Reason.NO_LABEL_FILE}
    index = NameIndex(unlabelled, by_stem=True)
    return [row for row in rows if not index.closest(row)[0]]


def _by_stated_path(source: Source, files: Sequence[str], images: Sequence[str]) -> dict[str, str]:
    """Follow labelme's `imagePath`, except where copies of a label file share one."""
    claims = defaultdict(list)
    for file in [] if source.images else files:
        stated = labelme.stated_image(file).replace('\\', '/')
        path = os.path.normpath(os.path.join(os.path.dirname(file), stated))
        if suffix_of(stated) in EXTENSIONS and (image := source.index.locate(path)):
            claims[image].append(file)
    image_of = {owners[0]: image for image, owners in claims.items() if len(owners) == 1}
    stems = set(map(stem_of, images))
    renamed = [file for file, image in image_of.items() if stem_of(file) != stem_of(image)]
    source.note(Caution.OTHER_IMAGE, [file for file in renamed if stem_of(file) in stems])
    return image_of


def _folders_around(source: Source, files: Sequence[str]) -> list[str]:
    """Return the folders above the root in which to look, if the root holds only labels."""
    parent, name = os.path.split(source.root)
    if LABEL_FOLDER.search(os.path.basename(parent)):
        return source.folders_above()
    if LABEL_FOLDER.search(name) or source.root in map(os.path.dirname, files):
        return source.folders_above()[:1]
    return []


def _by_name(files: Sequence[str], images: Sequence[str], stated: StatedImage) -> dict[str, str]:
    """Pair each label file with the image of its name, in the folder that mirrors its own."""
    stems = set(map(stem_of, images))
    names_by_folder: dict[str, dict[str, str]] = defaultdict(dict)
    for file in files if images else ():
        if name := _image_name(file, stems, stated):
            names_by_folder[os.path.dirname(file)][file] = name
    ending_in, starting_with = defaultdict(list), defaultdict(list)  # by place and stem
    for image in images:
        key, stem = _folder_key(os.path.dirname(image)), stem_of(image)
        for cut in range(len(key) + 1):
            ending_in[key[cut:], stem].append(image)
            starting_with[key[:cut], stem].append(image)

    claims = defaultdict(list)
    for folder, names in names_by_folder.items():
        # Find the image folder by the longest common suffix of keys: labels/day1 has images/day1.
        key, own = _folder_key(folder), set(map(stem_of, names.values()))
        endings = (key[cut:] for cut in range(len(key)))
        mirror = next((end for end in endings if any((end, s) in ending_in for s in own)), ())
        for file, name in names.items():
            beside = ending_in.get((mirror, stem_of(name)))
            found = beside or starting_with.get((mirror, stem_of(name)), [])
            if found := [image for image in found if not in_other_splits(file, image)]:
                is_own_name = name in (file, without_suffix(file))
                strength = (is_own_name, len(mirror) if beside else 0)
                claims[_only_image(file, found, stated)].append((strength, file))
    return {_strongest(owners): image for image, owners in claims.items()}


def _image_name(file: str, stems: Container[str], stated_image: StatedImage) -> str:
    """Return the file's own name, or else the one that it states, which renaming makes stale."""
    for name in (file, without_suffix(file)):  # the second for a.jpg.txt
        if stem_of(name) in stems:
            return name
    stated = parts_of(stated_image(file))
    return stated[-1] if stated and stem_of(stated[-1]) in stems else ''


@lru_cache(4096)
def _folder_key(folder: str) -> tuple[str, ...]:
    """Return the words that identify a folder: day1/labels and images/day1 have one key."""
    words = re.findall(r'[^\W_]+', fold(folder))
    return tuple(split_called(word) or word for word in words if not CONTENT_WORD.fullmatch(word))


def _only_image(file: str, images: list[str], stated_image: StatedImage) -> str:
    """Choose among images of one name. Each test drops those that fail it, unless all do."""
    if len(images) == 1:
        return images[0]
    own, stated = os.path.basename(without_suffix(file)), parts_of(stated_image(file))[-1:]
    tests: list[Callable[[str], object]] = [
        lambda image: os.path.dirname(image) == os.path.dirname(file),
        lambda image: os.path.basename(image) in (own, *stated),
        lambda image: os.path.basename(without_suffix(image)) == own,
        lambda image: IMAGE_FOLDERS & set(parts_of(image.lower())),
    ]
    for test in tests:
        images = list(filter(test, images)) or images
    if len(set(real_paths(images))) > 1:
        raise InputError(
            f'{file} could be for any of {first_few(images)}. Remove the duplicates, give --images '
            'the one folder that was labelled, or name the folders alike:'
            + EXPECTED_TREE.format(suffix=suffix_of(file))
        )
    return images[0]


def _strongest(claims: list[tuple[tuple[bool, int], str]]) -> str:
    """Choose among the label files that match one image."""
    best = max(strength for strength, _ in claims)
    files = [file for strength, file in claims if strength == best]
    if len(files) > 1 and len(set(real_paths(files))) > 1:
        raise InputError(
            f'{files[1]} labels the same image as {files[0]}. Remove one of them, or name the '
            'folders alike:' + EXPECTED_TREE.format(suffix=suffix_of(files[0]))
        )
    return files[0]
