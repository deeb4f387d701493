"""From what a person sent (a file, a folder, an archive or a notebook) to one tidy project."""
