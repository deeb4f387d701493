"""Torque and OpenPBS, as two dialects. The same flags often mean different things to them."""
