"""Joins overlapping fields into one height map."""

from surfgrade.analysis.stitching.stitch import Stitch, stitch_tiles

__all__ = ["Stitch", "stitch_tiles"]
