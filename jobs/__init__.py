"""What Muster does: plans, submits, watches and charges jobs. No HTTP here."""

from jobs.compat import importer as _importer

_importer.install()
