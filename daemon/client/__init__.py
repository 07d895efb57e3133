"""Talking to a running station."""
