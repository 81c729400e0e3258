"""From water vapour to a feature store."""
