import pytest
import schemathesis
from django.core import signals
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections
from hypothesis import HealthCheck, Phase, given, settings

from jobs.models import User
from portal.accounts.models import ApiToken

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:StreamingHttpResponse must")]
SEEDED = settings(
    max_examples=8,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


@pytest.fixture
def schema(db):
    # As Django's own test client does, or the first request would end the test's transaction.
    ends = (signals.request_started, signals.request_finished)
    for signal in ends:
        signal.disconnect(close_old_connections)
    yield schemathesis.openapi.from_wsgi("/api/v1/openapi.json", get_wsgi_application())
    for signal in ends:
        signal.connect(close_old_connections)


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode), ids=lambda mode: mode.value)
def test_schemathesis_finds_no_server_error(world, schema, mode):
    User.objects.filter(username="bob").update(is_superuser=True)
    headers = {"Authorization": f"Bearer {ApiToken.issue(world.cast.bob, 'test')}"}
    statuses = set()

    def call(case):
        # Ids that exist, or nearly every request would stop at 404.
        case.path_parameters = world.values_for(case.path.replace("{", "<").replace("}", ">"))
        if isinstance(case.body, dict) and "cluster" in case.body and "script" in case.body:
            case.body |= {"script": world.cast.script.pk, "cluster": "falcon"}
        with world.undoing():
            response = case.call(headers=headers)
        statuses.add(response.status_code)
        assert response.status_code < 500, case.as_curl_command()

    for operation in (result.ok() for result in schema.get_all_operations()):
        if operation.body or operation.query or mode.value == "positive":
            SEEDED(given(operation.as_strategy(generation_mode=mode))(call))()
    assert 422 in statuses
    assert mode.value == "negative" or {200, 201, 204} <= statuses
