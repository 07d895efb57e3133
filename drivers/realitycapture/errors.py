"""How RealityCapture fails. Only `ReconstructionError` says that the photos are at fault."""

from surfgrade.drivers.devices import DeviceError


class ReconstructionError(DeviceError):
    """The program could not make a usable mesh from these photos."""

    code = "reconstruction_failed"


class LicenceRefused(DeviceError):
    """The program does no work until somebody signs in or renews its licence."""

    code = "no_licence"


class NotSetUp(DeviceError):
    """The program is not installed, or it does not suit the configuration."""

    code = "program_missing"


class CacheFull(DeviceError):
    """The disk on which the program keeps its cache is full."""

    code = "disk_full"


class UnknownCommand(NotSetUp):
    """This version of the program lacks one of the commands, and so has run none of them."""
