"""Sensor tables as people save them."""
