"""Gwyddion's own format, as its user guide describes it under "Gwyddion Native File Format".

After the signature comes one object. An object is its class name, its size, and its components.
A component is a name, a letter for its type, and a value. Numbers are little-endian.
"""

import re
import struct
from pathlib import Path
from typing import Any

import numpy as np

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.formats.channels import Channel, choose_height_channel
from surfgrade.analysis.formats.checks import check_length, with_plausible_scale
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.surfaces import Floats, HeightMap, check_shape
from surfgrade.analysis.surfaces.height_map import PROFILE_CAUSE
from surfgrade.analysis.text import decode_text
from surfgrade.analysis.units import unit_length_um

_NUMBER_TYPES = {"b": "<?", "c": "<B", "i": "<i", "q": "<q", "d": "<d"}
Components = dict[str, Any]


class _Parser:
    """Reads serialised values one after the other. Arrays are views of the file's bytes."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = len(b"GWYP")

    def components(self) -> Components:
        """Read one object."""
        self._string()  # the class name
        size = self._number("<I")
        end = self._position + size
        check_length(len(self._data), end)
        components = {}
        while self._position < end:
            name = self._string().decode("latin-1")
            components[name] = self._value(chr(self._number("<B")))
        return components

    def _value(self, kind: str) -> Any:
        if kind in _NUMBER_TYPES:
            return self._number(_NUMBER_TYPES[kind])
        if kind == "s":
            return self._string()
        if kind == "o":
            return self.components()
        count = self._number("<I")  # a capital letter means an array
        if kind in "SO":
            return [self._value(kind.lower()) for _ in range(count)]
        array = np.frombuffer(self._data, _NUMBER_TYPES[kind.lower()], count, self._position)
        self._position += array.nbytes
        return array

    def _number(self, layout: str) -> Any:
        start = self._position
        self._position += struct.calcsize(layout)
        check_length(len(self._data), self._position)
        return struct.unpack_from(layout, self._data, start)[0]

    def _string(self) -> bytes:
        """Strings stay bytes: they should be UTF-8, but import modules also store Latin-1."""
        start = self._position
        end = self._data.find(b"\0", start)
        if end < 0:
            check_length(len(self._data), len(self._data) + 1)
        self._position = end + 1
        return self._data[start:end]


def read(path: Path, defaults: Defaults) -> HeightMap:
    """Read the height channel. The points under its mask are missing."""
    try:
        return with_plausible_scale(_height_map(_Parser(path.read_bytes()).components()))
    except InputError:
        raise
    except (LookupError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"damaged Gwyddion file: {error!r}") from error


def _height_map(container: Components) -> HeightMap:
    keys = [key for key in container if re.fullmatch(r"/\d+/data", key)]
    keys.sort(key=lambda key: int(key.split("/")[1]))
    if not keys:
        has_graph = any("/graph/" in key for key in container)
        raise InputError(PROFILE_CAUSE if has_graph else "holds no image channel")
    channels = [_channel(container, key) for key in keys]
    index = choose_height_channel(channels)
    field = container[keys[index]]
    lateral_um = unit_length_um(_unit(field, "si_unit_xy"))
    height_um = unit_length_um(_unit(field, "si_unit_z"))
    if lateral_um is None or height_um is None:
        raise InputError("its lateral unit is not a length: set it in Gwyddion")
    heights_um = _values(field) * height_um
    mask = container.get(keys[index].replace("data", "mask"))
    if mask:
        heights_um[_values(mask) > 0.5] = np.nan
    dy = abs(field["yreal"]) * lateral_um / field["yres"]
    dx = abs(field["xreal"]) * lateral_um / field["xres"]
    return HeightMap(heights_um, (dy, dx), channel=channels[index].name)


def _channel(container: Components, key: str) -> Channel:
    title = container.get(f"{key}/title")
    unit = _unit(container[key], "si_unit_z")
    return Channel(decode_text(title) if title else None, None if unit_length_um(unit) else unit)


def _unit(field: Components, name: str) -> str:
    return decode_text(field.get(name, {}).get("unitstr", b""))


def _values(field: Components) -> Floats:
    shape = (field["yres"], field["xres"])
    check_shape(shape)
    return np.reshape(field["data"], shape)
