"""Refusals that a client must tell apart. A form shows each as any other Invalid."""

from jobs.errors import Invalid


class Exists(Invalid):
    """Something has that name, and nobody asked to replace it."""


class Changed(Invalid):
    """The file, or the upload's offset, is not what the caller last saw."""


class Busy(Invalid):
    """Another writer has the upload. Worth trying again soon."""


class NoSpace(Invalid):
    """The file system is full, or the person's quota there is used up."""
