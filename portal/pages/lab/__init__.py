"""A lab's pages: one module a tab."""

from portal.pages.lab import (
    index,
    join,
    limits,
    members,
    overview,
    records,
    requests,
    settings,
    steering,
)

urlpatterns = [
    pattern
    for screen in (index, overview, requests, members, join, limits, records, settings, steering)
    for pattern in screen.urlpatterns
]
