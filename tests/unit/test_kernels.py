"""Compiled code is kept, and is loaded without the compiler. This rests on numba's own classes."""

import os
import pty
import subprocess
import sys

PROGRAM = """
import sys
import numpy as np
from surfgrade.analysis.kernel import kernel

@kernel
def last(values):
    return values[-1]

print(last(np.arange(4.0)), "numba.np.linalg" in sys.modules)
"""


def run_on_a_terminal(program, cache):
    variables = {**os.environ, "XDG_CACHE_HOME": str(cache)}
    variables.pop("NUMBA_CACHE_DIR", None)
    screen, terminal = pty.openpty()
    try:
        printed = subprocess.check_output([sys.executable, program], stderr=terminal, env=variables)
        os.write(terminal, b".")
        return printed.split(), os.read(screen, 1000)
    finally:
        os.close(screen)
        os.close(terminal)


def test_code_is_compiled_once_with_a_note_even_where_its_folder_cannot_hold_it(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(PROGRAM)
    (tmp_path / "__pycache__").touch()  # a file in its place stops even root
    printed, shown = run_on_a_terminal(program, tmp_path / "cache")
    assert printed == [b"3.0", b"True"]
    assert shown.count(b"Compiling") == 1
    assert run_on_a_terminal(program, tmp_path / "cache") == ([b"3.0", b"False"], b".")
