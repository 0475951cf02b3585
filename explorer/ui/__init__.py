"""The page. Python says what is on it; the scripts in static/ draw that and report events."""
