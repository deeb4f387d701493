"""A job's page: its frame, and one module a tab."""

from portal.pages.job import details, files, frame, log, metrics, stacks, tags

SCREENS = (frame, details, files, log, metrics, stacks, tags)
urlpatterns = [pattern for screen in SCREENS for pattern in screen.urlpatterns]
