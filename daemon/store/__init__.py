"""The database and the archive. All SQL is here."""
