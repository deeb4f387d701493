"""Looking after clusters: adding, testing and connecting to them, and their environments."""
