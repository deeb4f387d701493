"""The API's schemas as they were released, when a list's filters held its page too."""

from jobs.compat.paging import Listing, Page
from portal.api.history import AuditFilters, LedgerFilters
from portal.api.jobs import JobFilters, JobOut


class JobList(Listing[JobOut]):
    pass


class Filters(JobFilters, Page):
    pass


class LineFilters(LedgerFilters, Page):
    pass


class EntryFilters(AuditFilters, Page):
    pass
