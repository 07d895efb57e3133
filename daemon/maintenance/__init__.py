"""Disk space, retention, backups and checks of stored data."""
