"""FluidNC and grblHAL, where they differ from GRBL. The comments name their source files."""

from pathlib import Path

from surfgrade.simulators.grbl import GrblSimulator, Status

# FluidNC's configuration items, with the numbers of the same settings in GRBL.
_FLUIDNC_ITEMS = {
    "/stepping/idle_ms": 1,
    "/axes/x/steps_per_mm": 100,
    "/axes/x/max_rate_mm_per_min": 110,
    "/axes/x/acceleration_mm_per_sec2": 120,
}
_FLUIDNC_MOST = 100_000.0  # of an acceleration (Machine/Axis.cpp)
_FIRST_WAITING_DWELL = (3, 9, 5)
_MIRRORS_AXES = (3, 9, 9)  # it lists $100, $110 and $120, which 3.7.12 lacks


class FluidNcSimulator(GrblSimulator):
    """FluidNC on an ESP32. `boot_s` includes the time that it takes to join a Wi-Fi network."""

    def __init__(self, link: Path, version: tuple[int, int, int] = (3, 9, 9)) -> None:
        super().__init__(link)
        self.has_homing = False
        self.settings[120] = _FLUIDNC_MOST
        self._version = version
        self._build = "v" + ".".join(map(str, version))
        self._release = f"{version[0]}.{version[1]}"
        self.banner = f"Grbl {self._release} [FluidNC {self._build} (wifi) '$' for help]"

    def power_cycle(self, greets: bool = True) -> None:
        with self._lock:
            super().power_cycle(greets)
            if self.has_homing:  # Protocol.cpp
                self._is_locked = True
                self._send("[MSG:INFO: ALARM: Unhomed]", "ALARM:14")

    def _on_port_opened(self) -> None:
        super()._on_port_opened()
        self._send(f"[MSG:INFO: FluidNC {self._build}]", "[MSG:INFO: Connecting.]")  # Main.cpp

    def _start_dwell(self, duration_s: float) -> None:
        is_zero = int(duration_s * 1000) == 0
        if not is_zero or self._version >= _FIRST_WAITING_DWELL:  # MotionControl.cpp
            super()._start_dwell(duration_s)

    def _system_command(self, line: str) -> Status:
        key, _, value = line.removeprefix("$").lower().partition("=")
        numbers = [13, 30, 10]  # SettingsDefinitions.cpp; there is no $1
        if self._version >= _MIRRORS_AXES:
            numbers += [100, 110, 120]
        if key == "i":
            self._send(f"[VER:{self._release} FluidNC {self._build}:]", "[OPT:PHS]")
        elif key == "$":
            self._send(*(f"${number}={self.settings[number]:.3f}" for number in numbers))
        elif key in _FLUIDNC_ITEMS and value:  # Configuration/RuntimeSetting.cpp
            self.settings[_FLUIDNC_ITEMS[key]] = min(float(value), _FLUIDNC_MOST)
        elif key in _FLUIDNC_ITEMS:
            self._send(f"${key}={self.settings[_FLUIDNC_ITEMS[key]]:.3f}")
        elif key.isdecimal():  # Settings.h
            return Status.READ_ONLY_SETTING if int(key) in numbers else Status.INVALID_STATEMENT
        else:
            return super()._system_command(line)
        return Status.OK


class GrblHalSimulator(GrblSimulator):
    """grblHAL. After an error it repeats that error for all G-code, until an empty or `$` line."""

    banner = "GrblHAL 1.1f ['$' or '$HELP' for help]"

    def __init__(self, link: Path) -> None:
        self.must_home = False
        self._last_status = Status.OK
        super().__init__(link)

    def _send_banner(self) -> None:
        self._last_status = Status.OK
        super()._send_banner()
        if self.must_home:  # protocol.c
            self._is_locked = True
            self._send("ALARM:11", "[MSG:Homing cycle required]")

    def _execute(self, line: str) -> Status:
        is_gcode = bool(line) and not line.startswith("$")
        if not is_gcode or self._last_status is Status.OK:  # protocol.c
            self._last_status = super()._execute(line)
        return self._last_status

    def _system_command(self, line: str) -> Status:
        if line == "$X" and self.must_home:  # system.c
            return Status.HOMING_REQUIRED
        if line == "$I":
            self._send("[VER:1.1f.20260817:]", "[OPT:VNML+,100,1024,3,0]", "[FIRMWARE:grblHAL]")
            return Status.OK
        return super()._system_command(line)
