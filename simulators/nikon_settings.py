"""A Nikon's settings as PTP device properties. The codes are those in libgphoto2's tables."""

from dataclasses import dataclass

from surfgrade.simulators.ptp_camera import Property

QUALITY = 0x5004
WHITE_BALANCE = 0x5005
APERTURE = 0x5007
PROGRAM = 0x500E
ISO = 0x500F
CAPTURE_MODE = 0x5013
AUTO_ISO = 0xD054
SHUTTER = 0xD100

MANUAL_PROGRAM = 1


@dataclass(frozen=True, slots=True)
class Body:
    """What differs between models."""

    name: str  # as the camera reports it
    gphoto2_model: str
    qualities: tuple[int, ...]
    nef_only_quality: int  # lower values give a JPEG alone, and higher ones both files
    isos: tuple[int, ...]
    has_auto_iso: bool = True


D810 = Body("D810", "Nikon DSC D810", (0, 1, 2, 4, 5, 6, 7), 4, (64, 100, 200, 400, 800))
Z6_III = Body(
    "Z6_3",
    "Nikon Z6 III",
    qualities=(0, 1, 2, 3, 4, 5, 7, 8, 9, 10, 11, 12, 13),
    nef_only_quality=7,
    isos=(50, 64, 80, 100, 200, 400),
    has_auto_iso=False,
)


def initial_properties(body: Body) -> dict[int, Property]:
    """The settings as an earlier user might have left them: few are as the method needs."""
    # A shutter time is a fraction, with its numerator in the upper 16 bits.
    shutter_times = tuple(1 << 16 | denominator for denominator in (8, 15, 30, 60, 125))
    properties = {
        ISO: Property("H", 400, body.isos),
        QUALITY: Property("B", 1, body.qualities),
        WHITE_BALANCE: Property("H", 4, (2, 4, 5, 6, 7)),
        CAPTURE_MODE: Property("H", 1, (1, 2), writable=False),  # set by a dial
        AUTO_ISO: Property("B", 1, (0, 1)),
        PROGRAM: Property("H", 2, (1, 2, 3, 4)),
        SHUTTER: Property("I", shutter_times[1], shutter_times),
        APERTURE: Property("H", 1600, (560, 800, 1100, 1600, 2200)),
    }
    if not body.has_auto_iso:
        del properties[AUTO_ISO]
    return properties
