"""A site's Mx script: run it, and it exports one field of a synthetic tile as .datx.

It writes where SURFGRADE_EXPORT says, in place and in pieces, as a copy to a share does.
"""

import argparse
import os
import secrets
import tempfile
import time
from pathlib import Path

from surfgrade.analysis.formats import zygo_datx
from surfgrade.simulators.tiles import GRADES, tile_field

_PIECE_BYTES = 1 << 21


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--grade", type=int, choices=GRADES)
    which.add_argument("--rack", type=Path, help="a file that counts through grades 1 to 10")
    parser.add_argument("--pixels", type=int, default=1024)
    options = parser.parse_args()
    grade = options.grade
    if options.rack:
        with options.rack.open("ab") as rack:
            grade = GRADES[rack.tell() % len(GRADES)]
            rack.write(b".")
    with tempfile.TemporaryDirectory() as folder:
        local = Path(folder, "field.datx")
        zygo_datx.write(local, tile_field(grade, secrets.randbits(63), options.pixels))
        export = Path(os.environ["SURFGRADE_EXPORT"] + ".datx")
        with local.open("rb") as source, export.open("wb", buffering=0) as target:
            while piece := source.read(_PIECE_BYTES):
                target.write(piece)
                time.sleep(0.02)


if __name__ == "__main__":
    main()
