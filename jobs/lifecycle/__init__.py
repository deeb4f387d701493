"""What workers do with a job: admit it, submit it, follow it, and end it on evidence."""
