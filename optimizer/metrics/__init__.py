"""Scores of a proposed road graph or mask against a reference."""
