"""Features, and the learned models that read them."""
