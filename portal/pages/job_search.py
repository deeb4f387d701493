"""What the words in a search box for jobs match."""

from django.db.models import Q

from jobs import search
from jobs.models import Attempt
from jobs.models.attempts import scheduler_id_matches
from portal.pages.ids import read_id

MOST_SCHEDULER_IDS = 50


def matching(words: str) -> Q:
    """Every word in the name, a tag or the note, or else its number here or in the scheduler."""
    ids = Attempt.objects.filter(scheduler_id_matches(words)).values_list("job", flat=True)
    numbered = [read_id(words.removeprefix("#")), *ids[:MOST_SCHEDULER_IDS]]
    return search.mentioning(words.split()) | Q(pk__in=numbered)
