"""What people ask for: submitting, cancelling and resuming jobs, sweeps and presets."""

from jobs.submission.actions import can_resume, cancel, create, repeated, resume, retry
from jobs.submission.drafts import Draft, draft

__all__ = [
    "Draft",
    "can_resume",
    "cancel",
    "create",
    "draft",
    "repeated",
    "resume",
    "retry",
]
