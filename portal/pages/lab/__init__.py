"""A lab's pages: one module a tab."""

from portal.pages.lab import (
    folders,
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

SCREENS = (index, overview, requests, members, join, limits, records, settings, folders, steering)
urlpatterns = [pattern for screen in SCREENS for pattern in screen.urlpatterns]
