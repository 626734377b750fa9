"""All SQL: the graph store, its history, tile queries, the job queue and the embedded server."""
