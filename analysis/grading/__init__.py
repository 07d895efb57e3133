"""Models: training, validation, and the decision to give a grade or withhold it."""
