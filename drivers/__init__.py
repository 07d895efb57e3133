"""Turntable, camera, interferometer and RealityCapture, each behind a small Protocol."""
