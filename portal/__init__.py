"""How people reach Muster: pages, the API and the command line."""
