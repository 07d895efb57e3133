"""Profiles by ISO 21920-2 and ISO 4287: filters, parameters, and series from a height map."""
