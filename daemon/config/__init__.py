"""The settings of a station, and its keys."""
