"""From a feature store and labels to a model."""
