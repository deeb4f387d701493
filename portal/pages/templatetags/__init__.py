"""Template tags for the pieces that pages share."""
