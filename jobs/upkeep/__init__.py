"""Keeping a portal healthy for years: its state of health, retention and backups."""
