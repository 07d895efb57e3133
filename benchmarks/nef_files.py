"""Raw files with the size, the colours and the lossless compression of a D810's NEF.

The simulated camera's raw files are not compressed, so they are read faster than a real camera's.
LibRaw takes these ones for a D810's, and decodes them with the same code.
"""

import io
import struct

import cv2
import numba
import numpy as np
from PIL import Image

from surfgrade.analysis.photos.reconstruction.photos import LINEAR
from surfgrade.analysis.surfaces import SIMULATED_MARK

SIZE_PX = (7380, 4928)
BLACK = 600
WHITE = 16383
GAINS = (2, 1, 1.25)  # the white balance
ELECTRONS_PER_STEP = 4.8  # at ISO 64
READ_NOISE_STEPS = 1.2
XYZ_TO_CAMERA = [[0.9369, -0.3195, -0.0791], [-0.4488, 1.243, 0.2301], [-0.0893, 0.1796, 0.6872]]
SRGB_TO_XYZ = [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
# Nikon's Huffman code for 14 bits: for each length of a code, the sizes of difference that it has.
SIZES_BY_CODE_LENGTH = {
    2: [7],
    3: [6, 8, 5, 9],
    4: [4, 10],
    5: [3, 11],
    6: [12, 2, 0],
    7: [1],
    8: [13, 14],
}
FIRST_PREDICTION = 2048
FORMATS = {"B": 1, "s": 2, "H": 3, "I": 4, "ratio": 5, "bytes": 7}
MAIN_AT, PREVIEW_AT, MOSAIC_AT, EXIF_AT, PICTURES_AT = 8, 400, 600, 1000, 2048


def nef_from(jpeg, seed=0):
    """The JPEG, enlarged to the sensor's size and given the sensor's noise."""
    picture = Image.open(io.BytesIO(jpeg)).convert("RGB")
    thumbnail = picture.resize((160, 120)).tobytes()
    picture.resize(SIZE_PX, Image.Resampling.NEAREST).save(preview := io.BytesIO(), "JPEG")
    return laid_out(thumbnail, preview.getvalue(), compressed(mosaic_of(picture, seed)))


def mosaic_of(picture, seed):
    to_camera = np.array(XYZ_TO_CAMERA) @ SRGB_TO_XYZ
    to_camera *= (WHITE - BLACK) / (to_camera.sum(axis=1) * GAINS)[:, None]
    planes = cv2.split(cv2.transform(cv2.LUT(np.asarray(picture), LINEAR), to_camera))
    red, green, blue = (
        cv2.resize(plane, SIZE_PX, interpolation=cv2.INTER_CUBIC) for plane in planes
    )
    steps = green
    steps[::2, ::2] = red[::2, ::2]
    steps[1::2, 1::2] = blue[1::2, 1::2]
    noise = np.random.default_rng(seed).standard_normal(steps.shape, np.float32)
    noise *= np.sqrt(np.maximum(steps, 0) / ELECTRONS_PER_STEP + READ_NOISE_STEPS**2)
    return np.clip(steps + noise + (BLACK + 0.5), 0, WHITE).astype(np.int16)


def compressed(mosaic):
    """Each value is stored as its difference from the last one of the same colour."""
    differences = mosaic.copy()
    differences[:, 2:] -= mosaic[:, :-2]
    differences[2:, :2] -= mosaic[:-2, :2]
    differences[:2, :2] -= FIRST_PREDICTION
    codes = np.zeros((15, 2), np.int64)
    code = 0
    for length, sizes in SIZES_BY_CODE_LENGTH.items():
        for size in sizes:
            codes[size] = code, length
            code += 1
        code *= 2
    values = np.arange(-WHITE, WHITE + 1)
    sizes = np.frexp(values)[1].astype(np.int64)
    words = codes[sizes, 0] << sizes | np.where(values < 0, values + (1 << sizes) - 1, values)
    return packed_bits(differences.ravel(), words, codes[sizes, 1] + sizes).tobytes() + bytes(16)


@numba.njit(nogil=True)
def packed_bits(differences, words, lengths):
    data = np.empty(3 * len(differences), np.uint8)
    end = 0
    pending = 0
    count = 0
    for difference in differences:
        pending = pending << lengths[difference + WHITE] | words[difference + WHITE]
        count += lengths[difference + WHITE]
        while count >= 8:
            count -= 8
            data[end] = pending >> count & 255
            end += 1
    data[end] = pending << 8 - count & 255
    return data[: end + 1]


def laid_out(thumbnail, preview, mosaic):
    preview_at = PICTURES_AT + len(thumbnail)
    red, _, blue = GAINS
    maker_tags = {
        0x0C: ("ratio", [red, blue, 1, 1]),
        0x3D: ("H", [BLACK] * 4),
        0x96: ("bytes", b"F0" + struct.pack("<5H", *[FIRST_PREDICTION] * 4, 0)),
    }
    maker_note = b"Nikon\0\2\x10\0\0II*\0\x08\0\0\0" + directory(maker_tags, 8)
    main = picture_tags((160, 120), [8, 8, 8], PICTURES_AT, thumbnail) | {
        254: ("I", [1]),  # a reduced picture
        259: ("H", [1]),  # not compressed
        262: ("H", [2]),  # RGB
        271: ("s", b"NIKON CORPORATION\0"),
        272: ("s", b"NIKON D810\0"),
        305: ("s", f"{SIMULATED_MARK}\0".encode()),
        330: ("I", [PREVIEW_AT, MOSAIC_AT]),
        34665: ("I", [EXIF_AT]),
    }
    sensor = picture_tags(SIZE_PX, [14], preview_at + len(preview), mosaic) | {
        259: ("H", [34713]),  # Nikon's compression
        262: ("H", [32803]),  # behind colour filters
        33421: ("H", [2, 2]),
        33422: ("B", [0, 1, 1, 2]),
    }
    directories = {
        MAIN_AT: main,
        PREVIEW_AT: {259: ("H", [6]), 513: ("I", [preview_at]), 514: ("I", [len(preview)])},
        MOSAIC_AT: sensor,
        EXIF_AT: {37500: ("bytes", maker_note)},
    }
    head = b"II*\0" + struct.pack("<I", MAIN_AT)
    for place, tags in directories.items():
        head = head.ljust(place, b"\0") + directory(tags, place)
    return b"".join([head.ljust(PICTURES_AT, b"\0"), thumbnail, preview, mosaic])


def picture_tags(size, bits, start, data):
    return {
        256: ("I", [size[0]]),
        257: ("I", [size[1]]),
        258: ("H", bits),
        273: ("I", [start]),
        277: ("H", [len(bits)]),
        279: ("I", [len(data)]),
    }


def directory(tags, place):
    entries = struct.pack("<H", len(tags))
    long_values = b""
    for tag, (kind, values) in sorted(tags.items()):
        if kind == "ratio":
            data = b"".join(struct.pack("<II", round(256 * value), 256) for value in values)
        elif isinstance(values, bytes):
            data = values
        else:
            data = struct.pack(f"<{len(values)}{kind}", *values)
        entries += struct.pack("<HHI", tag, FORMATS[kind], len(values))
        if len(data) <= 4:
            entries += data.ljust(4, b"\0")
        else:
            entries += struct.pack("<I", place + 6 + 12 * len(tags) + len(long_values))
            long_values += data + bytes(len(data) % 2)
    return entries + bytes(4) + long_values
