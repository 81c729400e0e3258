"""Where an input's cells lie, and the way between them and the regular grid that the work is done on."""
