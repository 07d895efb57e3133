"""Sets a camera up by its family's profile, and notices when its exposure changes afterwards."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from surfgrade.drivers.camera_profiles import Profile, Wanted, profiles
from surfgrade.drivers.devices import DeviceError, Spoiled
from surfgrade.protocols.camera import CARD_IF_ANY

FileKind = Literal["raw", "jpeg"]
_METERED = ("shutterspeed", "shutterspeed2", "f-number", "aperture")
_MOST_CHOICES_SHOWN = 20


@dataclass(frozen=True, slots=True)
class Control:
    """One setting, as the camera reports it."""

    value: str
    choices: Sequence[str] = ()  # empty if the camera lists none
    is_writable: bool = True


class Controls(Protocol):
    """A camera's settings, by libgphoto2's names."""

    def read(self, name: str) -> Control | None:
        """Return None if the camera does not report this setting."""

    def write(self, name: str, value: str) -> None:
        """Try to set a value. A refusal gives no error."""

    def refresh(self) -> None:
        """Wait a moment for news from the camera, so that the next `read` is up to date."""

    def has_room_on_card(self) -> bool:
        """Whether there is a card with room for a set of photos."""


class CameraSetup:
    """The settings of one connected camera. Call `apply` first."""

    def __init__(self, controls: Controls) -> None:
        self._controls = controls
        self.profile = next(each for each in profiles() if _fits(each, controls))
        self.applied: dict[str, str] = {}
        self.held: dict[str, str] = {}

    def apply(self, photo_format: str, overrides: Mapping[str, str]) -> None:
        """Make every setting and read it back. One error names all that have failed.

        `overrides` replace the profile's settings. An empty value leaves a setting alone.
        """
        profile = self.profile
        wanted = {each.name: each for each in profile.settings}
        name = profile.format_setting
        wanted = {name: Wanted(name, profile.formats[photo_format]), **wanted}
        wanted |= {name: Wanted(name, [value]) for name, value in overrides.items()}
        faults = [self._apply(each) for each in wanted.values() if each.values != [""]]
        if any(faults):
            raise DeviceError("; ".join(filter(None, faults)))
        values = {name: self.value(name) for name in profile.held}
        self.held = {name: value for name, value in values.items() if value is not None}

    def value(self, name: str) -> str | None:
        """Read a setting from the camera. Returns None if the camera does not report it."""
        control = self._read(name)
        return control.value if control else None

    @property
    def photo_format(self) -> str:
        """The camera's own label for the files that it makes, or "" if it reports none."""
        return self.held.get(self.profile.format_setting, "")

    def files_of_a_frame(self) -> set[FileKind] | None:
        """Return the kinds of file that one frame gives, or None for one file of any kind."""
        if "+" in self.photo_format:
            return {"raw", "jpeg"}
        if re.search("RAW|NEF", self.photo_format):
            return {"raw"}
        return {"jpeg"} if "JPEG" in self.photo_format else None

    def has_moving_shutter(self) -> bool:
        """Whether a photo wears the shutter. An electronic front curtain alone still does."""
        if self.value("cameramodel") in self.profile.models_without_shutter:
            return False
        electronic = self.profile.electronic_shutter
        return not any(self.value(name) == value for name, value in electronic.items())

    def raise_if_changed(self) -> None:
        """Raise `Spoiled` if a setting that shapes the photos is not what it was."""
        is_manual = self.held.get(self.profile.program_setting) == self.profile.manual_program
        for name, was in self.held.items():
            now = self.value(name)
            if now is None:
                raise DeviceError(f"it no longer reports its {name}: check its cable and power")
            # In an automatic program, which the user must ask for, the camera chooses these.
            if now != was and (is_manual or name not in _METERED):
                raise Spoiled(
                    f"its {name} changed from {was} to {now} during the set: "
                    "set it back, and take the sample again"
                )

    def _apply(self, wanted: Wanted) -> str | None:
        """Make one setting, and return what went wrong."""
        name = wanted.name
        control = self._read(name)
        if control is None:
            if wanted.need != "always":
                return None
            return (
                f'it does not report its {name}. If it has none, put {name} = "" in camera.settings'
            )
        value = self._choose(wanted, control)
        if control.is_writable:
            self._write(name, value)
            if value in control.choices or not control.choices:
                self._wait_until_taken(name, value)
        actual = self.value(name)
        if actual is not None:
            self.applied[name] = actual
        if actual == value or wanted.need == "preferred":
            return None
        remedy = "set it on the camera itself"
        if control.is_writable and control.choices and value not in control.choices:
            remedy = f"it offers {', '.join(control.choices[:_MOST_CHOICES_SHOWN])}"
        return f"its {name} stays {actual!r}, not {value!r}: {wanted.remedy or remedy}"

    def _wait_until_taken(self, name: str, value: str) -> None:
        deadline = time.monotonic() + self.profile.setting_s
        while time.monotonic() < deadline and self.value(name) != value:
            self._controls.refresh()

    def _choose(self, wanted: Wanted, control: Control) -> str:
        if wanted.name == "capturetarget" and wanted.values == [CARD_IF_ANY]:
            if "sdram" in control.choices:  # Sony's label; it sends no file from its card
                return "sdram"
            return "Memory card" if self._controls.has_room_on_card() else "Internal RAM"
        offered = (value for value in wanted.values if value in control.choices)
        return next(offered, wanted.values[0])

    def _read(self, name: str) -> Control | None:
        numbered = self.profile.numbered.get(name)
        control = self._controls.read(numbered.property if numbered else name)
        if numbered is None or control is None:
            return control
        return Control(
            numbered.labels.get(control.value, control.value),
            [numbered.labels.get(choice, choice) for choice in control.choices],
            control.is_writable,
        )

    def _write(self, name: str, value: str) -> None:
        numbered = self.profile.numbered.get(name)
        if numbered is None:
            self._controls.write(name, value)
            return
        numbers = {label: number for number, label in numbered.labels.items()}
        if value in numbers:
            self._controls.write(numbered.property, numbers[value])


def _fits(profile: Profile, controls: Controls) -> bool:
    maker = controls.read("manufacturer")
    if profile.maker not in (maker.value.lower() if maker else ""):
        return False
    for name, choice in profile.offers.items():
        control = controls.read(name)
        if control is None or choice not in control.choices:
            return False
    return True
