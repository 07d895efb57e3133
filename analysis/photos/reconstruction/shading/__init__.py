"""Fits a heap's heights by rendering them, and comparing the result with the photos.

The lamps stand still while the heap turns, so every point is seen in light from many sides. That
shading gives the slopes, and parallax and outlines give the heights.
docs/explanation/reconstruction.md explains the method.
"""
