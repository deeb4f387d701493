"""The portal's copies of the logs, and how they are read."""
