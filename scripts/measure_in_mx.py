"""Measure one field, or a grid of fields, in Zygo Mx, and save them for a surfgrade station.

Run this on the instrument's computer, with Mx open. It needs only Mx's own `zygo` package. It takes
the export's name from the variable SURFGRADE_EXPORT, or else from the first line of its input.

It has been tested against a stand-in for that package, and has never run with Mx itself.
"""

# Some Mx computers have Python 3.4, which has no f-strings.
# ruff: noqa: UP032

import argparse
import importlib
import os
import re
import sys
from pathlib import Path

SCRIPTING_FOLDER = r"C:\ProgramData\Zygo\Mx\Scripting"
MOST_FIELDS_A_SIDE = 50
MOST_STEP_MM = 25


class Mx:
    """The calls to Mx that a measurement needs. Each returns when Mx has finished."""

    def __init__(self, scripting_folder: str) -> None:
        sys.path.insert(0, scripting_folder)
        self._connection = importlib.import_module("zygo.connectionmanager")
        self._instrument = importlib.import_module("zygo.instrument")
        self._motion = importlib.import_module("zygo.motion")
        self._mx = importlib.import_module("zygo.mx")
        self._mm = importlib.import_module("zygo.units").Units.MilliMeters
        self._connection.connect()

    def measure(self, file: Path, focus: bool) -> None:
        """Measure where the stage is, and save the result."""
        if focus:
            self._instrument.auto_focus()
        self._instrument.measure(wait=True)
        self._mx.save_data(str(file))
        if not file.is_file():
            raise FileNotFoundError("Mx reported no error, but did not save {}".format(file))

    def position_mm(self) -> tuple:
        """Return the stage's x and y."""
        return self._motion.get_x_pos(self._mm), self._motion.get_y_pos(self._mm)

    def move_to(self, x_mm: float, y_mm: float) -> None:
        """Move the stage sideways, at its present height."""
        self._motion.move_xy(x_mm, y_mm, self._mm)

    def close(self) -> None:
        """End the connection. Mx stays open."""
        self._connection.terminate()


def measure_grid(mx: Mx, folder: Path, options: argparse.Namespace) -> None:
    """Measure a grid that is centred on the stage's position, and return the stage to there.

    After an error the stage is not moved again, because something may be in its way.
    """
    rows, columns = options.grid
    centre_x, centre_y = mx.position_mm()
    folder.mkdir()
    for row in range(rows):
        for column in range(columns):
            mx.move_to(
                centre_x + (column - (columns - 1) / 2) * options.step_mm,
                centre_y + (row - (rows - 1) / 2) * options.step_mm,
            )
            mx.measure(folder / "field-{:02d}-{:02d}.datx".format(row, column), options.focus)
    mx.move_to(centre_x, centre_y)


def read_options(arguments: list) -> argparse.Namespace:
    """Check all options before anything moves. `export` is the path to save to, less its ending."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inbox", required=True, help="the line's inbox, as this computer sees it")
    parser.add_argument("--grid", type=int, nargs=2, metavar=("ROWS", "COLUMNS"))
    parser.add_argument("--step-mm", type=float, help="the distance from one field to the next")
    parser.add_argument("--focus", action="store_true", help="run auto focus before each field")
    parser.add_argument("--scripting", default=SCRIPTING_FOLDER, help="the folder that has zygo")
    options = parser.parse_args(arguments)
    if (options.grid is None) != (options.step_mm is None):
        parser.error("give both --grid and --step-mm, or neither")
    if options.grid and not all(1 <= count <= MOST_FIELDS_A_SIDE for count in options.grid):
        parser.error("--grid needs 1 to {} rows and columns".format(MOST_FIELDS_A_SIDE))
    if options.grid and not 0 < options.step_mm <= MOST_STEP_MM:
        parser.error("--step-mm must be more than 0 and at most {}".format(MOST_STEP_MM))
    if not Path(options.inbox).is_dir():
        parser.error("the inbox {} is not a folder on this computer".format(options.inbox))
    # The station's path is of no use on this computer, so only its last part is kept.
    name = (os.environ.get("SURFGRADE_EXPORT") or sys.stdin.readline()).strip().split("/")[-1]
    if not re.fullmatch(r"[\w-]+", name):
        parser.error("no name for the export: set SURFGRADE_EXPORT, or send the name as input")
    options.export = Path(options.inbox).resolve() / name  # Mx has its own working folder
    return options


def main(arguments: list) -> None:
    """Any error ends the script with a status other than 0, and the station fails the sample."""
    options = read_options(arguments)
    mx = Mx(options.scripting)
    try:
        if options.grid:
            measure_grid(mx, options.export, options)
        else:
            mx.measure(options.export.with_suffix(".datx"), options.focus)
    finally:
        mx.close()


if __name__ == "__main__":
    main(sys.argv[1:])
