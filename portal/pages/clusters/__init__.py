"""The clusters: their nodes, a person's connection to them, environments and settings."""
