"""Against a real sshd, under bash and tcsh."""

import json
import os
import shlex
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import paramiko
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jobs import transport
from jobs.models import Cluster, Condition
from jobs.remote import follower
from jobs.schedulers.base import Reply
from jobs.transport import keys
from tests.harness.machine import require, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def account_for(cast, workstation):
    site = {name: workstation.site[name] for name in ("host", "port", "host_keys")}
    cluster = Cluster.objects.create(name="box", scheduler_key="direct", **site)
    made = []

    def make(login=workstation.logins[0], user=cast.bob, installed=True):
        made.append(cluster.accounts.create(user=user, login=login, condition=Condition.FINE))
        if installed:
            workstation.authorize(keys.authorized_line(made[-1]), login)
        return made[-1]

    yield make
    for account in made:
        transport.disconnect(account.pk)


@pytest.fixture(params=["muster-alice", "muster-csh"])
def login(request):
    require(root=True)
    return request.param


def test_a_command_that_ends_while_keys_are_renewed_leaves_the_connection_alive(account_for):
    connection = transport.connect(account_for())
    (ssh,) = connection.link._transports
    with connection.stream("read _; echo done") as stream:
        ssh.clear_to_send.clear()  # as from paramiko's KEXINIT until the new keys
        ssh._send_message(_line_for(stream))
        wait_for(lambda: stream.has_ended)
        ssh.renegotiate_keys()
        assert stream.finish().stdout == "done\n"
    assert connection.run("echo alive").stdout == "alive\n"


def _line_for(stream):
    message = paramiko.Message()
    message.add_byte(paramiko.common.cMSG_CHANNEL_DATA)
    return message.add_int(stream._pipe._channel.remote_chanid).add_string("\n")


def test_any_text_reaches_a_command_as_typed(account_for, login):
    connection = transport.connect(account_for(login))
    awkward = st.sampled_from([*"!\n\r\t'\"`$\\{}*~#;&| é", "$(id)", "}; exit\n"])
    words = st.lists(awkward | st.characters(codec="utf-8", min_codepoint=1)).map("".join)

    @settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=HealthCheck)
    @given(words)
    def arrives(word):
        assert connection.run(f"printf %s {shlex.quote(word)}") == Reply(0, word, "")

    arrives()


@pytest.mark.parametrize(
    "start_up", ["printf 'Balance: 9000'; echo noise >&2", "read answer", "exec bash --norc"]
)
def test_start_up_files_disturb_neither_commands_nor_bytes(account_for, workstation, start_up):
    bashrc = workstation.home() / ".bashrc"
    bashrc.write_text(start_up + "\n")
    try:
        connection, data = transport.connect(account_for()), os.urandom(300_000)
        assert connection.run("cat; echo out; echo err >&2; exit 3") == Reply(3, "out\n", "err\n")
        with connection.stream("cat") as stream:
            stream.send(data)
            assert stream.read_exactly(len(data)) == data
    finally:
        bashrc.unlink()


def test_a_request_that_is_sent_before_a_program_has_started_reaches_it(account_for):
    connection = transport.connect(account_for())
    request = {"follow": 1, "folder": "/none", "logs": {}, "urgent": [], "records": [], "cap": 1}
    with connection.program(follower) as stream:
        for each in (request, {"pace": 1, "fast": True, "tag": 7}):
            stream.send(json.dumps(each).encode() + b"\n")
        replies = [json.loads(stream.read_line()) for _ in range(2)]
    assert replies[1].get("tag") == 7


def test_a_slow_command_meets_its_deadline_and_the_connection_lives_on(account_for, workstation):
    account = account_for()
    with pytest.raises(transport.Unreachable, match="did not answer"):
        transport.connect(account).run("sleep 3", seconds=0.5)
    logins = workstation.ssh_logins()

    assert transport.connect(account).run("echo ok").stdout == "ok\n"
    assert workstation.ssh_logins() == logins


def test_more_threads_than_sshd_has_channels_share_one_connection(account_for):
    connection = transport.connect(account_for())
    with ThreadPoolExecutor(25) as pool:
        replies = pool.map(lambda n: connection.run(f"sleep 0.1; echo {n}").stdout, range(25))
    assert list(replies) == [f"{n}\n" for n in range(25)]


class Preempted:
    """A lock on leaving which this thread is held up, until `meanwhile` has run."""

    def __init__(self, lock, meanwhile):
        self.acquire, self._lock, self._meanwhile = lock.acquire, lock, [meanwhile]
        self._thread = threading.current_thread()

    def release(self):
        self._lock.release()
        if threading.current_thread() is self._thread and self._meanwhile:
            self._meanwhile.pop()()


@pytest.mark.parametrize("late", [lambda s: s.close_input(), lambda s: s.send(b"late\n")])
def test_what_is_sent_as_a_command_ends_costs_no_login_and_reaches_no_other(
    account_for, workstation, late
):
    connection, flag = transport.connect(account_for()), workstation.folder / "run/waiting"
    flag.touch()
    with ExitStack() as stack:
        waits = f"while [ -e {flag} ]; do sleep 0.1; done"
        ending, others = stack.enter_context(connection.stream(waits)), []
        channel = ending._pipe._channel

        def end_it_and_start_another():
            flag.unlink()
            wait_for(lambda: channel.closed)
            time.sleep(0.1)  # for sshd to free the channel's number, which the next one takes
            others.append(stack.enter_context(connection.stream("cat")))

        channel.lock = Preempted(channel.lock, end_it_and_start_another)
        late(ending)
        others[0].send(b"its own\n")
        assert others[0].finish() == Reply(0, "its own\n", "")
    assert connection.link.is_alive


def test_the_same_login_name_does_not_share_a_connection(account_for, cast):
    transport.connect(account_for())
    with pytest.raises(transport.SignInNeeded):
        transport.connect(account_for(user=cast.carol, installed=False))


def test_an_unknown_host_key_stops_the_login_and_is_kept_for_an_admin(account_for, workstation):
    account, logins = account_for(), workstation.ssh_logins()
    Cluster.objects.filter(name="box").update(host_keys=[account.public_key])

    with pytest.raises(transport.UnknownHostKey):
        transport.connect(account)
    assert account.condition == Condition.UNKNOWN_HOST_KEY
    assert [Cluster.objects.get(name="box").offered_host_key] == workstation.site["host_keys"]
    assert workstation.ssh_logins() == logins
