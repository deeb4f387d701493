"""Signing in, one-time links and API tokens."""
