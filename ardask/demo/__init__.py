"""From the embedded sample to a catalogue."""
