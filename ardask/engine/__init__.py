"""Blocks of work, the store that they fill, and the cluster that they run on."""
