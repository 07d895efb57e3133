"""A line with an instrument that exports files."""
