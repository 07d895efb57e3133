"""A site's Mx script: run it, and it exports a field or a stitch of a synthetic tile as .datx.

It writes where SURFGRADE_EXPORT says, in place and in pieces, as a copy to a share does, and
leaves a Thumbs.db as Windows does.
"""

import argparse
import os
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from surfgrade.lazy import lazy_module
from surfgrade.simulators.faults import add_fault_options, fault_of_this_run
from surfgrade.simulators.seeds import specimen_seed

if TYPE_CHECKING:
    from surfgrade.analysis.formats import zygo_datx
    from surfgrade.analysis.surfaces import HeightMap
    from surfgrade.simulators import stitches, tiles
else:
    zygo_datx = lazy_module("surfgrade.analysis.formats.zygo_datx")
    stitches = lazy_module("surfgrade.simulators.stitches")
    tiles = lazy_module("surfgrade.simulators.tiles")

FAULTS = {
    "script_error": "the script ends with an error",
    "hang": "the script never ends",
    "no_export": "the script succeeds, but Mx saves nothing",
    "half_written": "the last file stops halfway, for good",
    "slow_writer": "the last file stops halfway as the script ends, and goes on after a pause",
    "preallocated": "as slow_writer, but the file has its full length from the start",
    "share_drops": "the folder vanishes as the script ends, and returns after a pause",
    "reused_name": "Mx ignores the name it is given, and overwrites Data.datx",
    "missing_field": "one field of a stitch is not saved",
    "repeated_field": "one field of a stitch is saved in the place of another",
}
_GRADES = range(1, 11)
_PIECE_BYTES = 1 << 21


def main(arguments: Sequence[str]) -> int:
    """Run the script once, and return its exit status."""
    options = _options(arguments)
    fault = fault_of_this_run(options)
    stem = Path(options.export)
    if fault == "script_error":
        print("Traceback (most recent call last):\nZygoError: the stage is not homed")
        return 1
    if fault == "hang":
        threading.Event().wait()
    if fault == "no_export":
        return 0
    if fault == "reused_name":
        stem = stem.with_name("Data")
    maps = _measured(options, stem)
    paths = list(maps)
    if options.grid and fault == "missing_field":
        del paths[1]
    if options.grid and fault == "repeated_field":
        maps[paths[1]] = maps[paths[0]]
    for path in paths:
        _export(path, maps[path], fault if path == paths[-1] else None, options.pause_s)
    if fault == "share_drops":
        away = stem.parent.rename(stem.parent.with_name(f".{stem.parent.name}-away"))
        _go_on_after_the_script(options.pause_s)
        away.rename(stem.parent)
    return 0


def _options(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("surfgrade simulate csi", description=__doc__)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--grade", type=int, choices=_GRADES, default=5)
    which.add_argument("--rack", type=Path, help="a file that counts through grades 1 to 10")
    parser.add_argument("--pixels", type=int, default=1024, help="along a field's side")
    parser.add_argument(
        "--grid", type=int, nargs=2, metavar="N", help="a stitch's rows and columns"
    )
    parser.add_argument("--loose", action="store_true", help="save no stitched file")
    parser.add_argument("--pause-s", type=float, default=3.0, help="of the faults that pause")
    export = os.environ.get("SURFGRADE_EXPORT")
    parser.add_argument("--export", default=export, required=not export, help="path, less .datx")
    add_fault_options(parser, FAULTS)
    options = parser.parse_args(arguments)
    if options.pixels < 32 or min(options.grid or [1]) < 1:
        parser.error("a field needs 32 pixels a side, and a grid one row and one column")
    return options


def _measured(options: argparse.Namespace, stem: Path) -> dict[Path, "HeightMap"]:
    """The maps of one new specimen, each under the name of its file."""
    grade = _next_grade(options.rack) if options.rack else options.grade
    seed = specimen_seed(f"{grade}/{os.environ.get('SURFGRADE_SAMPLE_ID', stem.name)}")
    if not options.grid:
        return {stem.with_name(f"{stem.name}.datx"): tiles.tile_field(grade, seed, options.pixels)}
    stitch = stitches.SimulatedStitch(
        grade,
        seed,
        grid=tuple(options.grid),
        side_px=options.pixels,
        stage_error_px=options.pixels / 340,
    )
    stem.mkdir(exist_ok=True)
    (stem / "Thumbs.db").write_bytes(b"\xd0\xcf\x11\xe0")
    maps = {stem / f"{name}.datx": field for name, field in stitch.fields.items()}
    if not options.loose:
        maps[stem / "stitch.datx"] = stitch.stitched()
    return maps


def _next_grade(rack: Path) -> int:
    """The length of this file counts the runs."""
    with rack.open("ab") as file:
        runs = file.tell()
        file.write(b".")
    return _GRADES[runs % len(_GRADES)]


def _export(path: Path, surface: "HeightMap", fault: str | None, pause_s: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        local = Path(folder, "local.datx")
        zygo_datx.write(local, surface)
        data = local.read_bytes()
    middle = len(data) // 2
    with path.open("wb", buffering=0) as target:
        if fault == "preallocated":
            target.truncate(len(data))
        _write_in_pieces(target, data[:middle])
        if fault == "half_written":
            return
        if fault in ("slow_writer", "preallocated"):
            _go_on_after_the_script(pause_s)
        _write_in_pieces(target, data[middle:])


def _write_in_pieces(target: BinaryIO, data: bytes) -> None:
    for start in range(0, len(data), _PIECE_BYTES):
        target.write(data[start : start + _PIECE_BYTES])
        time.sleep(0.02)


def _go_on_after_the_script(pause_s: float) -> None:
    """Mx and the share outlive the script that started the measurement."""
    if os.fork():
        os._exit(0)
    time.sleep(pause_s)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
