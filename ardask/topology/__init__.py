"""The kernels: NumPy in, NumPy out."""
