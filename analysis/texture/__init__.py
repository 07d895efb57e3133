"""ISO 25178 areal texture: form removal, filters and the 22 parameters."""
