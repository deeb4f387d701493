"""A job's life. What people ask for is here; what workers do about it is in the modules."""

from jobs.lifecycle.actions import can_resume, cancel, create, repeated, resume, retry
from jobs.lifecycle.drafts import Draft, draft
from jobs.lifecycle.warnings import warn, withdraw

__all__ = [
    "Draft",
    "can_resume",
    "cancel",
    "create",
    "draft",
    "repeated",
    "resume",
    "retry",
    "warn",
    "withdraw",
]
