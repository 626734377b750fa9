"""Edits of stored roads that every writer shares: cutting, joining, reviewing and undoing."""
