"""What Muster knows about each training framework."""
