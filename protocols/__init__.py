"""Messages and wire codecs. No I/O."""
