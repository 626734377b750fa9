"""From a file to a changeset: check it, queue its cells, and update each."""
