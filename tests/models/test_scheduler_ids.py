import pytest

from jobs import audit
from jobs.models import Attempt, AuditEntry
from jobs.models.attempts import scheduler_id_matches

IDS = ("12", "12.pbs01.example.edu", "120", "120.pbs01", "112.pbs01")


@pytest.mark.parametrize(
    ("quoted", "found"),
    [("12", IDS[:2]), ("12.pbs01", IDS[1:2]), ("12.pbs01.example.edu", IDS[1:2]), ("1", ())],
)
def test_a_schedulers_id_is_found_in_full_or_without_its_server(cast, quoted, found):
    for scheduler_id in IDS:
        attempt = cast.job().attempt
        attempt.scheduler_id = scheduler_id
        attempt.save()
        audit.submitted(attempt)
    for table in (Attempt, AuditEntry):
        rows = table.objects.filter(scheduler_id_matches(quoted))
        assert set(rows.values_list("scheduler_id", flat=True)) == set(found)
