"""Just enough of JPEG and of raw files to tell a whole file from a cut one, and to find a preview.

NEF, ARW, CR2 and DNG files have the layout of a TIFF. A CR3 is a row of ISO base media boxes.
"""

import struct
from collections.abc import Iterator

JPEG_START = b"\xff\xd8"
_JPEG_END = b"\xff\xd9"
_BYTE_ORDERS = {b"II*\0": "<", b"MM\0*": ">"}
_SUB_DIRECTORIES = 330
_LENGTH_TAGS = {273: 279, 324: 325, 513: 514}  # by the offset tags of strips, tiles and previews
_WANTED_TAGS = {_SUB_DIRECTORIES, *_LENGTH_TAGS, *_LENGTH_TAGS.values()}
_ENTRY_BYTES = 12
_INTEGERS = {3: "H", 4: "I", 13: "I"}
_MOST_DIRECTORIES = 32
_MOST_PADDING = 1 << 20
_CR3_BRAND = b"ftypcrx "
_CR3_PREVIEW = bytes.fromhex("eaf42b5e1c984b88b9fbb7dc406e4d16")  # the UUID of its box
_CR3_PREVIEW_AT = 56  # within that box
_MOST_BOXES = 64
_LOSSLESS_FRAME = b"\xff\xc3"
_FRAMES = (b"\xff\xc0", b"\xff\xc1", b"\xff\xc2", _LOSSLESS_FRAME)
_MOST_SEGMENTS = 64


def damage(data: bytes | memoryview, is_jpeg: bool) -> str | None:
    """Say what is wrong with the file, if anything. Another raw format always passes."""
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
    """Return the file itself if it is a JPEG, or the largest preview in a whole raw file."""
    if data.startswith(JPEG_START):
        return data
    blocks = (
        data[at : at + length] for at, length in _blocks(data) if data[at : at + 2] == JPEG_START
    )
    return max((block for block in blocks if not _is_lossless(block)), key=len, default=None)


def _is_lossless(jpeg: bytes) -> bool:
    """Some makers store the sensor's data as a lossless JPEG, which is no preview."""
    at = len(JPEG_START)
    for _ in range(_MOST_SEGMENTS):
        marker = jpeg[at : at + 2]
        if marker in _FRAMES:
            return marker == _LOSSLESS_FRAME
        at += 2 + int.from_bytes(jpeg[at + 2 : at + 4], "big")
    return False


def _cr3_blocks(data: bytes | memoryview) -> Iterator[tuple[int, int]]:
    """Yield the start and length of each box up to the sensor's data, and of the preview."""
    at = 0
    for _ in range(_MOST_BOXES):
        length, kind = struct.unpack_from(">I4s", data, at)
        if length == 1:  # the true length follows, in 64 bits
            (length,) = struct.unpack_from(">Q", data, at + 8)
        yield at, length
        if kind == b"mdat":
            return
        if kind == b"uuid" and data[at + 8 : at + 24] == _CR3_PREVIEW:
            yield at + _CR3_PREVIEW_AT, length - _CR3_PREVIEW_AT
        at += length


def _blocks(data: bytes | memoryview) -> Iterator[tuple[int, int]]:
    """Yield the start and length of every piece of image data in a raw file."""
    if data[4:12] == _CR3_BRAND:
        yield from _cr3_blocks(data)
        return
    order = _BYTE_ORDERS.get(bytes(data[:4]))
    if not order:
        return
    directories = list(struct.unpack_from(f"{order}I", data, 4))
    for start in directories:  # the list grows as more directories are found
        tags, following = _read_directory(data, order, start)
        found = [each for each in (*tags.get(_SUB_DIRECTORIES, ()), following) if each]
        directories += found[: _MOST_DIRECTORIES - len(directories)]
        for starts, lengths in _LENGTH_TAGS.items():
            yield from zip(tags.get(starts, ()), tags.get(lengths, ()), strict=False)


def _read_directory(
    data: bytes | memoryview, order: str, start: int
) -> tuple[dict[int, tuple[int, ...]], int]:
    """Return the values of the tags that locate data, and where the next directory starts."""
    (entries,) = struct.unpack_from(f"{order}H", data, start)
    end = start + 2 + _ENTRY_BYTES * entries
    tags = {}
    for entry in range(start + 2, end, _ENTRY_BYTES):
        tag, kind, count, pointer = struct.unpack_from(f"{order}HHII", data, entry)
        if kind in _INTEGERS and tag in _WANTED_TAGS:
            layout = struct.Struct(f"{order}{count}{_INTEGERS[kind]}")
            is_inline = layout.size <= 4  # small values take the place of the pointer
            tags[tag] = layout.unpack_from(data, entry + 8 if is_inline else pointer)
    (following,) = struct.unpack_from(f"{order}I", data, end)
    return tags, following
