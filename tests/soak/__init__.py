"""Many short jobs under random faults. scripts/soak runs it; the test suite does not."""
