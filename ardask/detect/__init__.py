"""From water vapour and a model to a catalogue."""
