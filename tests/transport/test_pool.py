import socket

import pytest

from jobs import transport
from jobs.models import Account, Cluster
from jobs.transport import keys


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


@pytest.mark.slow
def test_reconnects_back_off(cast, clock, closed_port):
    Cluster.objects.update(port=closed_port)
    account, rests = cast.falcon.account_of(cast.bob), []
    for _ in range(8):
        Account.objects.update(retry_at=clock.now)
        with pytest.raises(transport.Unreachable, match="Connection refused"):
            transport.connect(account)
        rests.append((account.retry_at - clock.now).total_seconds())
    assert rests == [2, 4, 8, 16, 32, 64, 120, 120]

    with pytest.raises(transport.TransportError):
        transport.connect(account)
    assert account.failures == 8, "a resting account is not tried"


def test_only_the_demo_may_run_commands_on_the_portals_own_computer(cast):
    Cluster.objects.update(is_local=True)
    with pytest.raises(transport.Unreachable, match="muster demo"):
        transport.connect(cast.falcon.account_of(cast.bob))


def test_a_private_key_is_stored_encrypted(cast):
    account = cast.falcon.account_of(cast.bob)
    assert keys.private_key(account).get_base64() in keys.authorized_line(account)
    assert "PRIVATE KEY" not in str(list(Account.objects.values()))
