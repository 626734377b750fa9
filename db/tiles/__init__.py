"""Vector tiles: what they hold, which of them a changeset touches, and the stored ones."""
