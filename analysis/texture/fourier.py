"""SciPy's Fourier and cosine transforms, imported in less time.

On import, SciPy reads every name in NumPy. That would load NumPy's Fortran compiler interface and
its test tools, which takes nearly a tenth of the time that `measure` needs for one field.
"""

import numpy

from surfgrade.lazy import postponing

with postponing(numpy, ["f2py", "ma", "polynomial", "testing"]):
    from scipy import fft

__all__ = ["fft"]
