"""Just enough of JPEG, and of the TIFF layout of raw files, to tell a whole file from a cut one."""

import struct
from collections.abc import Iterator

JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_BYTE_ORDERS = {b"II*\0": "<", b"MM\0*": ">"}
_SUB_DIRECTORIES = 330
_LENGTH_TAGS = {273: 279, 324: 325, 513: 514}  # by the offset tags of strips, tiles and previews
_INTEGERS = {3: "H", 4: "I", 13: "I"}
_MOST_DIRECTORIES = 32
_MOST_PADDING = 1 << 20


def damage(data: bytes | memoryview, is_jpeg: bool) -> str | None:
    """What is wrong with the file. A raw format that is no TIFF cannot be judged, and passes."""
    if not any(data[:64]):
        return "it is empty"
    if is_jpeg:
        end = bytes(data[-_MOST_PADDING:]).rstrip(b"\0\xff")[-256:]
        is_whole = data[:2] == JPEG_START and _JPEG_END in end
        return None if is_whole else "its JPEG data has no end"
    try:
        needed = max((start + length for start, length in _blocks(data)), default=0)
    except struct.error:
        return "its table of contents is cut short"
    return f"it has {len(data)} of {needed} bytes" if needed > len(data) else None


def jpeg_in(data: bytes) -> bytes | None:
    """The file itself if it is a JPEG; of a whole raw file, the largest preview."""
    if data.startswith(JPEG_START):
        return data
    blocks = (
        data[at : at + length] for at, length in _blocks(data) if data[at : at + 2] == JPEG_START
    )
    return max(blocks, key=len, default=None)


def _blocks(data: bytes | memoryview) -> Iterator[tuple[int, int]]:
    """The start and length of every piece of image data."""
    if not (order := _BYTE_ORDERS.get(bytes(data[:4]))):
        return
    places = list(struct.unpack_from(f"{order}I", data, 4))
    for place in places:  # it grows as directories are found
        tags: dict[int, tuple[int, ...]] = {}
        (entries,) = struct.unpack_from(f"{order}H", data, place)
        for at in range(place + 2, place + 2 + 12 * entries, 12):
            tag, kind, count, pointer = struct.unpack_from(f"{order}HHII", data, at)
            if kind in _INTEGERS and tag in (
                _SUB_DIRECTORIES,
                *_LENGTH_TAGS,
                *_LENGTH_TAGS.values(),
            ):
                layout = struct.Struct(f"{order}{count}{_INTEGERS[kind]}")
                tags[tag] = layout.unpack_from(data, at + 8 if layout.size <= 4 else pointer)
        following = struct.unpack_from(f"{order}I", data, place + 2 + 12 * entries)
        found = [each for each in (*tags.get(_SUB_DIRECTORIES, ()), *following) if each]
        places += found[: _MOST_DIRECTORIES - len(places)]
        for starts, lengths in _LENGTH_TAGS.items():
            yield from zip(tags.get(starts, ()), tags.get(lengths, ()), strict=False)
