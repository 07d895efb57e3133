"""A D810's settings as PTP device properties. Codes and values are those in libgphoto2's tables."""

import struct
from dataclasses import dataclass

ISO, QUALITY, WHITE_BALANCE, CAPTURE_MODE, AUTO_ISO = 0x500F, 0x5004, 0x5005, 0x5013, 0xD054
PROGRAM, SHUTTER, APERTURE = 0x500E, 0xD100, 0x5007
_TYPES = {"B": 2, "H": 4, "I": 6}


@dataclass(slots=True)
class Property:
    kind: str  # as in the struct module
    value: int
    choices: tuple[int, ...]
    writable: bool = True

    def described(self, code: int) -> bytes:
        kind, choices = self.kind, self.choices
        head = struct.pack(
            f"<HHB2{kind}", code, _TYPES[kind], self.writable, choices[0], self.value
        )
        if choices == (0, 1):  # switches are described as ranges: least, most, step
            return head + struct.pack(f"<B3{kind}", 1, 0, 1, 1)
        return head + struct.pack(f"<BH{len(choices)}{kind}", 2, len(choices), *choices)


def as_found() -> dict[int, Property]:
    """As its last user might have left it: almost nothing is as the method needs."""
    one_over = tuple(1 << 16 | seconds for seconds in (8, 15, 30, 60, 125))
    return {
        ISO: Property("H", 400, (64, 100, 200, 400, 800)),
        QUALITY: Property("B", 1, (0, 1, 2, 4, 5, 6, 7)),  # JPEG, NEF from 4, both from 5
        WHITE_BALANCE: Property("H", 4, (2, 4, 5, 6, 7)),
        CAPTURE_MODE: Property("H", 1, (1, 2), writable=False),  # a dial
        AUTO_ISO: Property("B", 1, (0, 1)),
        PROGRAM: Property("H", 2, (1, 2, 3, 4)),
        SHUTTER: Property("I", one_over[1], one_over),
        APERTURE: Property("H", 1600, (560, 800, 1100, 1600, 2200)),
    }
