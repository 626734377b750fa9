"""The application: the command line, HTTP routes, ingest jobs and the viewer."""
