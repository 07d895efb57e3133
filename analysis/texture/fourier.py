"""SciPy's Fourier and cosine transforms, imported in less time.

On import, SciPy reads every name in NumPy. That would load NumPy's Fortran compiler interface and
its test tools, which slows the start of `measure`.
"""

import numpy

from surfgrade.lazy import postponing

with postponing(numpy, ["f2py", "testing"]):
    from scipy import fft

__all__ = ["fft"]
