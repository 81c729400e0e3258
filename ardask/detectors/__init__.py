"""What a catalogue asks of a detector, and those that there are."""
