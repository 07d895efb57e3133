"""Quality control: limits, lots, control charts, capability and studies of the gauge."""
