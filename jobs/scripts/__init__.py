"""People's scripts: their versions, and the archives that hold them."""
