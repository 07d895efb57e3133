"""A matrix whose entries lie near its diagonal, applied at the speed of dense products."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.surfaces import Floats

_OUTPUTS_PER_BLOCK = 16


class Block(NamedTuple):
    """A dense part of a banded matrix."""

    outputs: slice
    inputs: slice
    entries: Floats


class Banded:
    """Makes each line of a new map from a few adjacent lines of another."""

    def __init__(
        self,
        starts: NDArray[np.intp],
        stops: NDArray[np.intp],
        entries: Callable[[slice, slice], Floats],
    ) -> None:
        """Output `i` needs the inputs from `starts[i]` to `stops[i]`, which both rise with `i`.

        `entries` returns the part of the matrix for a range of outputs and a range of inputs.
        """
        self._lines = len(starts)
        self.blocks = []
        for first in range(0, self._lines, _OUTPUTS_PER_BLOCK):
            outputs = slice(first, min(first + _OUTPUTS_PER_BLOCK, self._lines))
            inputs = slice(int(starts[first]), int(stops[outputs.stop - 1]))
            self.blocks.append(Block(outputs, inputs, np.asfortranarray(entries(outputs, inputs))))

    def along_y(self, values: Floats) -> Floats:
        """Combine the rows of a map, or of each map in a stack."""
        result = np.empty((*values.shape[:-2], self._lines, values.shape[-1]), values.dtype)
        for outputs, inputs, entries in self.blocks:
            np.matmul(entries, values[..., inputs, :], out=result[..., outputs, :])
        return result

    def along_x(self, values: Floats) -> Floats:
        """Combine the columns of a map, or of each map in a stack."""
        result = np.empty((*values.shape[:-1], self._lines), values.dtype)
        for outputs, inputs, entries in self.blocks:
            np.matmul(values[..., inputs], entries.T, out=result[..., outputs])
        return result
