"""A raw file made from a JPEG, laid out as a NEF is: thumbnail first, then preview and mosaic.

Inside it is a DNG, since Nikon's own tags are not published. LibRaw decodes it; readers that know
only TIFF get the thumbnail, as they do from a NEF.
"""

import io
import struct
from collections.abc import Sequence

import numpy as np
from PIL import ExifTags, Image

from surfgrade.analysis.surfaces import SIMULATED_MARK

_WHITE = 2**14 - 1
_XYZ_TO_SRGB = (3.2406, -1.5372, -0.4986, -0.9689, 1.8758, 0.0415, 0.0557, -0.2040, 1.0570)
_KINDS = {"B": 1, "s": 2, "H": 3, "I": 4, "ratio": 5, "signed ratio": 10}
_HEAD_BYTES = 2048
Tags = dict[int, tuple[str, Sequence[float] | bytes]]


def raw_from(jpeg: bytes) -> bytes:
    picture = Image.open(io.BytesIO(jpeg))
    exif, rgb = picture.getexif().get_ifd(ExifTags.IFD.Exif), picture.convert("RGB")
    thumbnail = rgb.resize((160, 120)).tobytes()
    blocks = [thumbnail, jpeg + b"\0" * (len(jpeg) % 2), _mosaic(np.asarray(rgb))]
    starts = np.cumsum([_HEAD_BYTES, *map(len, blocks)]).tolist()

    def image(number: int, size: tuple[int, int], bits: list[int], photometric: int) -> Tags:
        shorts = {258: bits, 259: [1], 262: [photometric], 277: [len(bits)]}
        longs = {254: len(bits) > 1, 256: size[0], 257: size[1], 278: size[1]}
        longs |= {273: starts[number], 279: len(blocks[number])}
        return {t: ("H", v) for t, v in shorts.items()} | {t: ("I", [v]) for t, v in longs.items()}

    lens: Tags = {
        tag: (kind, [float(exif[tag])])
        for tag, kind in {33437: "ratio", 37386: "ratio", 41989: "H"}.items()
        if tag in exif
    }
    places = {"main": 8, "preview": 800, "mosaic": 1000, "lens": 1600}
    directories: dict[str, Tags] = {
        "main": image(0, (160, 120), [8, 8, 8], 2)
        | {
            271: ("s", b"surfgrade\0"),
            272: ("s", b"simulated D810\0"),
            305: ("s", f"{SIMULATED_MARK}\0".encode()),
            330: ("I", [places["preview"], places["mosaic"]]),
            50706: ("B", [1, 4, 0, 0]),  # DNG version
            50721: ("signed ratio", _XYZ_TO_SRGB),
            50728: ("ratio", [1, 1, 1]),  # white as shot
            50778: ("H", [21]),  # daylight
            **({34665: ("I", [places["lens"]])} if lens else {}),
        },
        "preview": {
            254: ("I", [1]),
            259: ("H", [6]),
            513: ("I", [starts[1]]),
            514: ("I", [len(jpeg)]),
        },
        "mosaic": image(2, rgb.size, [16], 32803)
        | {33421: ("H", [2, 2]), 33422: ("B", [0, 1, 1, 2]), 50717: ("I", [_WHITE])},
        "lens": lens,
    }
    head = b"II*\0\x08\0\0\0"
    for name, place in places.items():
        head = head.ljust(place, b"\0") + _directory(directories[name], place)
    return b"".join([head.ljust(_HEAD_BYTES, b"\0"), *blocks])


def _mosaic(rgb: np.ndarray) -> bytes:
    """Linear light, behind red, green, green and blue filters."""
    level = np.arange(256) / 255
    linear = np.where(level < 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)
    seen = rgb[..., 1].copy()
    seen[::2, ::2], seen[1::2, 1::2] = rgb[::2, ::2, 0], rgb[1::2, 1::2, 2]
    return bytes(np.round(linear * _WHITE).astype("<u2")[seen].tobytes())


def _directory(tags: Tags, place: int) -> bytes:
    table, values = struct.pack("<H", len(tags)), b""
    for tag, (kind, numbers) in sorted(tags.items()):
        if kind.endswith("ratio"):
            data = b"".join(struct.pack("<ii", round(n * 10_000), 10_000) for n in numbers)
        else:
            data = struct.pack(f"<{len(numbers)}{kind.replace('s', 'B')}", *map(int, numbers))
        table += struct.pack("<HHI", tag, _KINDS[kind], len(numbers))
        if len(data) <= 4:
            table += data.ljust(4, b"\0")
        else:
            table += struct.pack("<I", place + 6 + 12 * len(tags) + len(values))
            values += data + b"\0" * (len(data) % 2)
    return table + bytes(4) + values
