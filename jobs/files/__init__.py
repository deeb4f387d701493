"""A person's own files on a cluster."""
