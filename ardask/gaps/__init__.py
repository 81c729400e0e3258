"""Gap filling for sensor tables and gridded archives."""

METHODS = ("auto", "linear", "mf", "dmf1", "dmf2", "dmf3", "dmf4")
