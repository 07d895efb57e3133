"""The measuring lines, which take samples."""
