"""How each family of cameras is set up. The profiles themselves are in camera_profiles.toml."""

import functools
from importlib.resources import files
from typing import Literal

import msgspec
from msgspec import Struct, field


class Wanted(Struct, frozen=True, forbid_unknown_fields=True):
    """One setting. It gets the first of `values` that the camera offers.

    A setting that is needed `if_present` may be missing. A `preferred` one may also be refused.
    """

    name: str
    values: list[str]
    need: Literal["always", "if_present", "preferred"] = "always"
    remedy: str = ""  # what to tell the user if the camera refuses, where the usual advice is wrong


class Numbered(Struct, frozen=True, forbid_unknown_fields=True):
    """A setting that is reached by its PTP property, because the library mishandles its name."""

    property: str
    labels: dict[str, str]  # by the property's values


class Profile(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One family of cameras."""

    name: str
    maker: str  # a part of the manufacturer's name, in lower case
    offers: dict[str, str] = field(default_factory=dict)  # choices that tell the family apart
    format_setting: str
    formats: dict[str, list[str]]  # that setting's values for each `camera.format`
    settings: list[Wanted]
    numbered: dict[str, Numbered] = field(default_factory=dict)
    program_setting: str
    manual_program: str
    held: list[str]  # the settings that must not change during a set
    trigger_waits_for_shutter: bool = False  # true only where that is known
    setting_s: float = 0  # the longest time until the camera reports a setting that it has accepted
    starting_s: float = 0  # from connecting until the shutter works
    electronic_shutter: dict[str, str] = field(default_factory=dict)  # any one of these means it
    models_without_shutter: list[str] = field(default_factory=list)


class _Profiles(Struct):
    profiles: list[Profile]


@functools.cache
def profiles() -> list[Profile]:
    """Return all profiles, in the order in which they are tried. The last fits any camera."""
    text = files("surfgrade.drivers").joinpath("camera_profiles.toml").read_bytes()
    return msgspec.toml.decode(text, type=_Profiles).profiles
