"""The links to plant systems: an OPC UA server and an MQTT publisher, each a child process."""
