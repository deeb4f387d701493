"""What the measures share: a portal on a cluster, its viewers, and the arithmetic."""
