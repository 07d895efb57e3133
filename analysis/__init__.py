"""File formats, filters, parameters, meshes and models. No sockets, no devices."""
