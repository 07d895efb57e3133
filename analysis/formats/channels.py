"""Chooses the heights among the channels of a file.

The unit alone is not enough: an AFM stores amplitude and error signals in metres too.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from surfgrade.analysis.errors import InputError

_HEIGHT_NAMES = (
    r"height|topo\w*|elevation|surface|z[ -]?(sensor|axis|pos\w*|detector)|z"
    r"|h(ö|oe|o)he|hauteur|altura|altezza|hoogte|výška|высота|高さ|高度|높이"
)
_OTHER_NAMES = (
    r"amplitud\w*|phase|fase|intensi\w*|error|fehler|erreur|deflection|deformation|indentation"
    r"|adhesion|dissipation|modulus|stiffness|friction|current|potential|voltage|frequency"
    r"|quality|confidence|modulation|contrast|reflect\w*|brightness|helligkeit|light|laser"
    r"|optical|colou?r|rgb|gr[ae]y(scale)?|mask|snr|uncertainty|slope|輝度|光量|强度|亮度"
)
# Letters must not touch a name, but digits and underscores may, as in "Height_1".
_HEIGHT = re.compile(rf"(?<![^\W\d_])({_HEIGHT_NAMES})(?![^\W\d_])")
_OTHER = re.compile(rf"(?<![^\W\d_])({_OTHER_NAMES})(?![^\W\d_])")
_ERROR_SIGNAL = re.compile(r"error|fehler|erreur|uncertainty|quality|confidence|mask|slope")
_ONLY_A_NAME = re.compile(
    rf"(({_HEIGHT_NAMES}|{_OTHER_NAMES})\W*)+(data|map|image|channel|values?|trace|retrace)?"
)


@dataclass(frozen=True, slots=True)
class Channel:
    """One of the arrays in a file."""

    name: str | None
    other_unit: str | None = None  # the unit of its values, if that is not a length


def is_channel_name(text: str) -> bool:
    """Say whether a short text is nothing but a usual name of a channel, such as "Height"."""
    return len(text) < 40 and bool(_ONLY_A_NAME.fullmatch(_as_words(text)))


def choose_height_channel(channels: Sequence[Channel], default: int | None = None) -> int:
    """Return the index of the first channel that is named as heights, or of the only possible one.

    If several could be the heights, the format's `default` decides, or the file is refused.
    """
    lengths = [index for index, channel in enumerate(channels) if channel.other_unit is None]
    names = {index: _as_words(channels[index].name or "") for index in lengths}
    for index, name in names.items():
        if _HEIGHT.search(name) and not _OTHER.search(name):
            return index
    for index, name in names.items():  # such as "Laser height"
        if name.endswith("height") and not _ERROR_SIGNAL.search(name):
            return index
    possible = [index for index, name in names.items() if not _OTHER.search(name)]
    if default is not None and default in possible:
        return default
    if len(possible) == 1:
        return possible[0]
    listed = ", ".join(_described(channel) for channel in channels[:8])
    if possible:
        raise InputError(
            f"holds several channels, and none is named as the heights: {listed}. "
            "Export the height channel alone, or name it Height"
        )
    problem = "holds no height channel" if lengths else "its values are not lengths"
    raise InputError(f"{problem}: it has only {listed}. Export the height channel")


def _as_words(name: str) -> str:
    """Turn "HeightRetrace" into "height retrace"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).strip().casefold()


def _described(channel: Channel) -> str:
    name = repr(channel.name[:40]) if channel.name else "a channel without a name"
    if channel.other_unit is None:
        return name
    return f"{name} (unit: {channel.other_unit[:20] or 'none'})"
