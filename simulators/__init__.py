"""Wire-level stand-ins for the devices, and the synthetic samples that they show."""
