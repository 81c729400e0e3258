"""Maps, charts and pages."""
