"""Code that runs on the cluster: the standard library only, on Python 3.6 and newer."""
