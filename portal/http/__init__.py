"""HTTP plumbing that the pages and the API share."""
