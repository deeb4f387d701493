"""The check before the queue: what a script needs, and what will go wrong. It runs no code."""
