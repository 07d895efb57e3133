"""The mat, checks of photos, and reconstruction."""
