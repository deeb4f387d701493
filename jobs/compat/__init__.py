"""Keeps every released Python name working, with a DeprecationWarning, after it has moved.

`moved_modules` and `moved_names` are the tables, and `importer` serves them. The other modules hold
released code that Muster itself no longer uses. Nothing in Muster uses an old name.
"""
