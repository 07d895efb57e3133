"""Imports that are postponed or left out must not change what a program can use later."""

import subprocess
import sys


def run(program):
    subprocess.run([sys.executable, "-c", program], check=True)


def test_numpy_is_whole_after_the_transforms_were_imported():
    run(
        "import sys, numpy\n"
        "from surfgrade.analysis.texture.fourier import fft\n"
        "assert 'numpy.f2py' not in sys.modules\n"
        "assert numpy.testing is sys.modules['numpy.testing']\n"
        "numpy.testing.assert_allclose(fft.dct(numpy.ones(2)), [4, 0])"
    )


def test_the_log_does_not_load_rich_and_leaves_it_usable():
    run(
        "import sys, surfgrade.daemon.process.logs\n"
        "assert 'rich' not in sys.modules\n"
        "import rich.progress"
    )
