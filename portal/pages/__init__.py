"""Views and forms, one module a screen."""
