"""From a road network that the user already has to an edit of the map."""
