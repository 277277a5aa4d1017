"""Pure rules and small values. Nothing here knows of files, vectors or the request path."""
