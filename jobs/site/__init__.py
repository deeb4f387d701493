"""The site file: clusters, people and labs."""

from jobs.site.applying import apply
from jobs.site.schema import read_site

__all__ = ["apply", "read_site"]
