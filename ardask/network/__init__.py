"""The convolutional detector behind ``--method auto``: NumPy in, NumPy out, with JAX."""
