"""The update rules: from new evidence and the stored roads to a revision of the map."""
