"""Reading Python without running it: its imports, calls, strings and options."""
