"""The profiles, against libgphoto2's dumps of real cameras, and the aim of a USB reset."""

import dataclasses
import re
from pathlib import Path
from unittest.mock import MagicMock

import gphoto2
import pytest

from harness import PUBLIC
from surfgrade.drivers import usb_reset
from surfgrade.drivers.camera_profiles import profiles
from surfgrade.drivers.camera_setup import CameraSetup, Control
from surfgrade.drivers.devices import DeviceError
from surfgrade.protocols.camera import CARD_IF_ANY, Open

NEW_NIKONS = "d500 d6 d7500 d780 z30 z6 z6-2 z6-iii z7 z9 zf"
OLD_NIKONS = "d4 d7100 d7200"
CANONS = "r1 r10 r3 r5 r50 r50v r6 r6-2 r6-markIII r8"
SONYS = "a6000 a6300 a6400 a6700 a7c a7m4 a7r3a a7r5 a7s ilce-7rm4a"
DUMPS = {
    **{f"nikon-{model}": "Nikon Z and newer DSLRs" for model in NEW_NIKONS.split()},
    **{f"nikon-{model}": "Older Nikon DSLRs" for model in OLD_NIKONS.split()},
    **{f"canon-eos-{model}": "Canon EOS" for model in CANONS.split()},
    **{f"sony-{model}": "Sony Alpha" for model in SONYS.split()},
}
FILES = {"jpeg": [{"jpeg"}, None], "raw+jpeg": [{"raw", "jpeg"}], "raw": [{"raw"}]}
# The R1's dump has no raw file with a large JPEG. The R3's has no labels for its JPEG sizes.
FEWER_FORMATS = {"canon-eos-r1": ["jpeg", "raw"], "canon-eos-r3": ["raw"]}


class Panel:
    """A camera's settings. It takes a value only if the setting is writable and offers it."""

    def __init__(self, controls):
        self.controls = controls
        self.written = []

    def read(self, name):
        return self.controls.get(name)

    def write(self, name, value):
        self.written.append(name)
        control = self.controls[name]
        if value in control.choices or not control.choices:
            self.controls[name] = dataclasses.replace(control, value=value)

    def has_room_on_card(self):
        return True

    def turn_dials(self):
        """Do what the error message asks of the user."""
        for name, control in self.controls.items():
            self.controls[name] = dataclasses.replace(control, is_writable=True)
        self.controls["focusmode"] = Control("Manual")


def dumped(model):
    """Read the output of `gphoto2 --list-all-config`, from libgphoto2's camlibs/ptp2/cameras."""
    path = PUBLIC / "cameras" / f"{model}.txt"
    if not path.exists():
        pytest.skip("no public data: see docs/explanation/architecture.md")
    controls = {}
    for block in re.split(r"^/main/\w+/", path.read_text(errors="replace"), flags=re.M)[1:]:
        value = re.search(r"^Current: (.*?)\s*$", block, re.M)
        choices = re.findall(r"^Choice: \d+ (.*?)\s*$", block, re.M)
        control = Control(value[1] if value else "", choices, "Readonly: 1" not in block)
        controls.setdefault(block.split()[0], control)
    return Panel(controls)


@pytest.mark.parametrize("model", DUMPS)
def test_a_real_camera_offers_all_that_its_profile_asks_for(model):
    panel = dumped(model)
    panel.turn_dials()
    setup = CameraSetup(panel)
    assert setup.profile.name == DUMPS[model]
    # Some dumps came from a version of libgphoto2 that did not have the setting yet.
    lacking = {"autofocus": ""} if "autofocus" not in panel.controls else {}
    for photo_format in FEWER_FORMATS.get(model, FILES):
        setup.apply(photo_format, lacking)
        assert setup.files_of_a_frame() in FILES[photo_format]
    assert panel.controls["iso"].value in ("64", "100")
    assert {"iso", setup.profile.program_setting} <= setup.held.keys()
    assert setup.held.keys() & {"f-number", "aperture"}
    if DUMPS[model].startswith("Nikon Z"):
        assert panel.controls["5004"].value == "7"
    if model.startswith("sony"):
        assert "autofocus" not in panel.written
    assert setup.has_moving_shutter() == (model != "nikon-z9")


@pytest.mark.parametrize("profile", profiles(), ids=lambda profile: profile.name)
def test_a_profile_uses_only_names_and_labels_that_the_installed_library_has(profile):
    """This needs no dump. It finds a misspelling, but not a label that a certain camera lacks."""
    (library,) = Path(gphoto2.__file__).parent.rglob("ptp2.so")
    labels = {each.name: each.values for each in profile.settings}
    # The library puts the label of raw with JPEG together from two, for a Canon.
    formats = [label for each in profile.formats.values() for label in each]
    labels[profile.format_setting] = [part for label in formats for part in label.split(" + ")]
    texts = {*labels, *profile.held, *profile.electronic_shutter, profile.program_setting}
    texts |= {label for each in labels.values() for label in each if not label.isdecimal()}
    compiled = library.read_bytes()
    assert not [text for text in texts - {CARD_IF_ANY} if f"{text}\0".encode() not in compiled]


def test_a_camera_of_another_make_gets_the_usual_names():
    panel = Panel(
        {
            "manufacturer": Control("FUJIFILM"),
            "imagequality": Control("JPEG Fine", ["JPEG Fine", "RAW"]),
            "expprogram": Control("A", ["A", "M"]),
            "iso": Control("800", ["200", "800"]),
            "whitebalance": Control("Daylight", ["Automatic", "Daylight"]),
        }
    )
    setup = CameraSetup(panel)
    with pytest.raises(DeviceError, match='put capturemode = "" in camera'):
        setup.apply("raw", {})
    setup.apply("raw", {"capturemode": ""})
    assert setup.held == {"imagequality": "RAW", "iso": "200", "expprogram": "M"}


def test_every_dial_of_a_z9_that_is_wrong_is_named_at_once():
    panel = dumped("nikon-z9")
    panel.controls["capturemode"] = Control("Burst", ["Single Shot"], is_writable=False)
    with pytest.raises(DeviceError, match=r"imagequality stays 'NEF\+Fine\*'.*capturemode stays"):
        CameraSetup(panel).apply("raw", {})


@pytest.mark.parametrize(
    ("is_writable", "settings", "is_mechanical"),
    [(True, {}, False), (False, {}, True), (True, {"shuttertype": ""}, True)],
)
def test_an_electronic_shutter_is_preferred(is_writable, settings, is_mechanical):
    """No dump lists this setting. Its name and labels are those in libgphoto2's config.c."""
    panel = Panel(
        {
            "manufacturer": Control("Sony Corporation"),
            "shuttertype": Control("Auto", ["Auto", "Mechanical", "Electronic"], is_writable),
            **dict.fromkeys(
                ["imagequality", "expprogram", "iso", "whitebalance", "capturemode"], Control("")
            ),
        }
    )
    setup = CameraSetup(panel)
    setup.apply("raw", settings)
    assert setup.has_moving_shutter() == is_mechanical


OURS = ("Nikon Z6", "usb:001,004")
ANOTHER = ("Canon EOS R8", "usb:001,005")


@pytest.mark.parametrize(
    ("port", "detected", "expected"),
    [
        (None, [OURS], "usb:001,004"),
        (None, [OURS, ANOTHER], None),
        (None, [("Apple iPhone 5 (PTP mode)", "usb:001,004")], None),
        (None, [], None),
        ("usb:001,004", [OURS, ANOTHER], "usb:001,004"),
        ("usb:001,005", [OURS, ANOTHER], None),  # the address now belongs to another camera
        ("usb:", [OURS, ANOTHER], "usb:001,004"),
        ("usb:", [OURS, ("Nikon Z6", "usb:001,006")], None),
        ("ptpip:127.0.0.1", [OURS], None),
    ],
)
def test_a_reset_is_aimed_only_at_the_configured_camera(monkeypatch, port, detected, expected):
    library = MagicMock()
    library.Camera.autodetect().items.return_value = detected
    monkeypatch.setattr(usb_reset, "gp", library)
    usb_reset.reset(Open(model="Nikon Z6", port=port, photo_format="raw", settings={}))
    looked_up = [call.args[0] for call in library.PortInfoList().lookup_path.call_args_list]
    assert looked_up == ([expected] if expected else [])
    assert library.GPPort().reset.call_count == len(looked_up)
