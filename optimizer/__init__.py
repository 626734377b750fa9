"""Pixels to curves. No SQL and no HTTP."""
