"""From maps to probabilities and masks, and the model file."""
