"""Files of roads, changes and tiles."""
