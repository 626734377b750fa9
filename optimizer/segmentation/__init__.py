"""Road probability from imagery, with SAM 2.1."""
