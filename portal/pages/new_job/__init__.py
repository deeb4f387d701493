"""The new-job page: its form, how that is filled in, and the preview beside it."""
