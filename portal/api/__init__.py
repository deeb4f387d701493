"""The REST API and the event stream, under /api/v1."""
