"""The models and limits that turn a measurement into a verdict."""
