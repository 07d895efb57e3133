"""A line with a turntable and a camera."""
