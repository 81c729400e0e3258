"""Reading a catalogue back, for its report and for maps."""
