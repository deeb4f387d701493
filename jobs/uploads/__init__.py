"""Code that people bring: reading it, checking it without running it, and keeping versions."""
