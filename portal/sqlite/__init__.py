"""SQLite for a process with many writing threads."""
