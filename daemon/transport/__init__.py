"""The station's sockets, and who may use them."""
