"""From detections to events, masks and a report."""
