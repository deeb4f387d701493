import pytest

from jobs.models import State

LISTS = (
    *("clusters", "jobs", "labs", "notices", "scripts", "sweeps"),
    *(f"labs/vision/{name}" for name in ("members", "limits", "boosts", "requests", "ledger")),
    "labs/vision/audit",
)


@pytest.mark.parametrize("path", LISTS)
def test_every_list_is_paged_alike_and_names_a_limit_or_offset_out_of_range(cast, path):
    api = cast.api(cast.alice)
    assert set(api.get(f"/api/v1/{path}?limit=1000").json()) == {"items", "count"}
    for field, value in [("limit", 0), ("limit", 1001), ("offset", -1), ("offset", 2**63)]:
        response = api.get(f"/api/v1/{path}?{field}={value}")
        assert (response.status_code, response.json()["errors"][0]["field"]) == (422, field)


def test_a_page_holds_a_hundred_rows_unless_it_asks_for_more(cast):
    ids = [cast.job(state=State.FAILED).pk for _ in range(102)][::-1]
    api = cast.api(cast.bob)
    for query, expected in {"": ids[:100], "limit=101": ids[:101], "offset=100": ids[100:]}.items():
        page = api.get(f"/api/v1/jobs?{query}").json()
        assert ([job["id"] for job in page["items"]], page["count"]) == (expected, 102)
