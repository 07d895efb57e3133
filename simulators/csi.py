"""A site's Mx script: run it, and it exports a field or a stitch of a synthetic tile as .datx.

It writes where SURFGRADE_EXPORT says, in place and in pieces, as a copy to a share does, and
leaves the litter that Windows leaves.
"""

import argparse
import os
import secrets
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.simulators.faults import add_fault_options, fault_of_this_run

if TYPE_CHECKING:
    from surfgrade.analysis.surfaces import HeightMap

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
    options = _options(arguments)
    fault, stem = fault_of_this_run(options), Path(options.export)
    if fault == "script_error":
        print("Traceback (most recent call last):\nZygoError: the stage is not homed")
        return 1
    if fault == "hang":
        threading.Event().wait()
    if fault == "no_export":
        return 0
    stem = stem.with_name("Data") if fault == "reused_name" else stem
    maps = list(_measured(options, stem))
    if options.grid and fault == "missing_field":
        del maps[1]
    if options.grid and fault == "repeated_field":
        maps[1] = (maps[1][0], maps[0][1])
    for path, surface in maps:
        _export(path, surface, fault if path == maps[-1][0] else None, options.pause_s)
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


def _measured(options: argparse.Namespace, stem: Path) -> Iterator[tuple[Path, "HeightMap"]]:
    grade, seed = options.grade, secrets.randbits(63)
    if options.rack:
        with options.rack.open("ab") as rack:
            grade = _GRADES[rack.tell() % len(_GRADES)]
            rack.write(b".")
    if not options.grid:
        from surfgrade.simulators.tiles import tile_field

        yield stem.with_name(f"{stem.name}.datx"), tile_field(grade, seed, options.pixels)
        return
    from surfgrade.simulators.stitches import SimulatedStitch

    stitch = SimulatedStitch(grade, seed, tuple(options.grid), options.pixels, options.pixels / 340)
    stem.mkdir(exist_ok=True)
    (stem / "Thumbs.db").write_bytes(b"\xd0\xcf\x11\xe0")
    for name, field in stitch.fields.items():
        yield stem / f"{name}.datx", field
    if not options.loose:
        yield stem / "stitch.datx", stitch.stitched()


def _export(path: Path, surface: "HeightMap", fault: str | None, pause_s: float) -> None:
    from surfgrade.analysis.formats import zygo_datx

    with tempfile.TemporaryDirectory() as folder:
        zygo_datx.write(local := Path(folder, "local.datx"), surface)
        data = local.read_bytes()
    with path.open("wb", buffering=0) as target:
        target.truncate(len(data) * (fault == "preallocated"))
        for number, half in enumerate((data[: len(data) // 2], data[len(data) // 2 :])):
            if number and fault == "half_written":
                return
            if number and fault in ("slow_writer", "preallocated"):
                _go_on_after_the_script(pause_s)
            for start in range(0, len(half), _PIECE_BYTES):
                target.write(half[start : start + _PIECE_BYTES])
                time.sleep(0.02)


def _go_on_after_the_script(pause_s: float) -> None:
    """Mx and the share outlive the script that started the measurement."""
    if os.fork():
        os._exit(0)
    time.sleep(pause_s)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
