"""The queue of measurements, and the workers that take them."""
