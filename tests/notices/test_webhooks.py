import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography.fernet import Fernet
from django.core import serializers

from jobs import notices
from jobs.models import AuditEntry, Notice, Topic, User, Webhook
from jobs.notices import chat_messages, mail, webhook_hosts, webhook_requests, webhooks
from jobs.runtime import dispatch, locks
from jobs.upkeep import rotation

SECRET = "xq7secretpart"


class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.got.append((self.path, json.loads(body)["text"]))
        self.server.answer(self.wfile)


class ChatServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Chat)
        self.got, self.done = [], threading.Event()
        self.host = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.host}/hooks/{SECRET}"
        self.answers(200)

    def answers(self, status, body="ok", header="Server: chat"):
        reply = f"HTTP/1.0 {status} X\r\n{header}\r\n\r\n{body}"
        self.answer = lambda out: out.write(reply.encode())

    def trickles(self, start):
        def answer(out):
            out.write(start)
            while not self.done.wait(0.01):
                out.write(b"x" * 20)

        self.answer = answer

    def handle_error(self, request, address):
        """Muster hangs up on an answer that does not end."""


@pytest.fixture
def chat(cast, settings, monkeypatch):
    """A chat server, to which bob's webhook leads."""
    monkeypatch.setenv("no_proxy", "*")
    with ChatServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        settings.MUSTER_WEBHOOK_HOSTS = [server.host]
        webhooks.save(cast.bob, server.url)
        yield server
        server.done.set()
        server.shutdown()


@pytest.fixture
def nothing_is_sent(monkeypatch):
    monkeypatch.setattr(webhook_requests, "post", lambda *_: pytest.fail("It was sent."))


def tell(cast, key="one", who=None, topic=Topic.ATTENTION):
    notices.tell([(who or cast.bob).pk], topic, key, "A title", "A text", cast.vision)


def press_test(cast):
    return cast.browser(cast.bob).post("/notices/webhook/test", follow=True).text


def test_an_ending_reaches_the_webhook_once_and_only_from_its_own_task(life, chat, monkeypatch):
    tasks = []
    monkeypatch.setattr(dispatch, "send", lambda task, *_, **__: tasks.append(task))
    job = life.spend(name="resnet")
    mail.send_due()
    assert "send_webhooks" in tasks
    assert chat.got == []
    webhooks.send_due()
    webhooks.send_due()
    [(path, text)] = chat.got
    assert path == f"/hooks/{SECRET}"
    assert text.startswith("resnet: succeeded\nSucceeded in 1 h")
    assert text.endswith(f"/jobs/{job.pk}/|Open in Muster>")


def test_mail_goes_while_a_webhook_hangs(cast, chat, settings, mailoutbox):
    settings.MUSTER_MAIL_URL = "memorymail://"
    tell(cast)
    with locks.held("webhooks"):
        mail.send_due()
        webhooks.send_due()
    assert (len(mailoutbox), chat.got) == (1, [])


def test_topics_are_chosen_beside_mail_and_an_older_form_leaves_them_alone(cast, chat):
    bob = cast.browser(cast.bob)
    bob.post("/notices/choices", {"has_webhook": "", "by_webhook": ["budget"]})
    bob.post("/notices/choices", {"in_page": ["budget"]})
    tell(cast, "one", topic=Topic.ATTENTION)
    tell(cast, "two", topic=Topic.BUDGET)
    tell(cast, "two", cast.carol, Topic.BUDGET)
    assert list(Notice.objects.exclude(webhook_due=None)) == [cast.bob.notices.get(key="two")]


def test_a_failure_is_tried_again_later_and_later_and_then_given_up(cast, chat, clock):
    chat.answers(503)
    tell(cast)
    tries = []
    for minutes in (0, 0.9, 0.1, 4, 1, 30, 120, 720, 10_000):
        clock.advance(minutes=minutes)
        webhooks.send_due()
        tries.append(len(chat.got))
    assert tries == [1, 1, 2, 2, 3, 4, 5, 6, 6]


def test_a_failing_webhook_gets_one_try_a_round_and_recovers(cast, chat, clock):
    webhooks.save(cast.carol, f"{chat.host}/carol")
    chat.answers(429)
    for key, who in (("one", cast.bob), ("two", cast.bob), ("one", cast.carol)):
        tell(cast, key, who)
    webhooks.send_due()
    assert [path for path, _ in chat.got] == [f"/hooks/{SECRET}", "/carol"]
    assert Webhook.objects.get(user=cast.bob).is_failing
    chat.answers(200)
    clock.advance(minutes=1)
    webhooks.send_due()
    assert len(chat.got) == 5
    assert not Webhook.objects.get(user=cast.bob).is_failing


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        ((404, "no_service"), "It answered 404: no_service."),
        ((400, f'{{"message": "No webhook {SECRET}"}}'), "It answered 400."),
        ((307, "", "Location: /elsewhere"), "a redirect, which Muster does not follow."),
        ((403, "", "not a header"), "It answered 403."),
    ],
)
def test_a_refusal_is_shown_and_not_tried_again(cast, chat, caplog, answer, error):
    chat.answers(*answer)
    tell(cast)
    webhooks.send_due()
    page = cast.browser(cast.bob).get("/notices/").text
    assert (len(chat.got), Notice.objects.get().webhook_due) == (1, None)
    assert error in page
    assert SECRET not in page + caplog.text


def test_the_test_button_says_what_happened(cast, chat):
    assert "The test was accepted" in press_test(cast)
    assert "Notices for bob will come here." in chat.got[0][1]
    chat.answer = lambda out: None
    page = press_test(cast)
    assert "It could not be reached, or it hung up." in page
    assert SECRET not in page


def test_the_page_says_when_the_host_is_no_longer_allowed(cast, chat, settings):
    assert "no longer allows" not in cast.browser(cast.bob).get("/notices/").text
    settings.MUSTER_WEBHOOK_HOSTS = []
    assert "no longer allows" in cast.browser(cast.bob).get("/notices/").text


def test_an_answer_that_never_ends_is_cut_short(cast, chat, monkeypatch):
    chat.trickles(b"HTTP/1.0 500 X\r\n\r\n")
    assert "It answered 500." in press_test(cast)
    monkeypatch.setattr(webhook_requests, "SECONDS", 0.1)
    chat.trickles(b"HTTP/1.0 200 X\r\nSlow: ")
    assert "did not answer within 0.1 s" in press_test(cast)


def test_the_url_is_stored_encrypted_and_outlives_rotations(cast, chat, settings, tmp_path):
    settings.MUSTER_KEY_FILE = tmp_path / "encryption-keys"
    settings.MUSTER_KEY_FILE.write_bytes(Fernet.generate_key())
    page = cast.browser(cast.bob).post("/notices/webhook", {"url": chat.url}, follow=True).text
    damaged = Webhook.objects.create(user=cast.carol, encrypted_url="damaged")
    assert SECRET not in page + serializers.serialize("json", Webhook.objects.all())
    rotation.rotate()
    rotation.rotate()
    assert "The test was accepted" in press_test(cast)
    assert rotation.unreadable_webhooks() == [damaged]


def test_no_host_is_allowed_until_a_site_admin_says_so(cast, nothing_is_sent):
    def save():
        url = f"https://Chat.example.edu:443/hooks/{SECRET}"
        return cast.browser(cast.bob).post("/notices/webhook", {"url": url})

    refused = save()
    assert "may not go to chat.example.edu" in refused.text
    assert SECRET not in refused.text
    root = cast.browser(cast.root)
    for mistake in ("*.example.edu", f"https://chat.example.edu/hooks/{SECRET}", "a:99999"):
        assert (
            "Entry 2 is not" in root.post("/notices/webhook/hosts", {"hosts": f"a {mistake}"}).text
        )
    root.post("/notices/webhook/hosts", {"hosts": "https://chat.example.edu/\r\nb.example:8443"})
    assert save().status_code == 302
    assert "b.example:8443, chat.example.edu" in AuditEntry.objects.get().text

    tell(cast)
    root.post("/notices/webhook/hosts", {"hosts": ""})
    webhooks.send_due()
    assert "may not go to chat.example.edu" in Webhook.objects.get().last_error
    assert "may not go to chat.example.edu" in press_test(cast)


@pytest.mark.parametrize(
    "url",
    [
        "http://chat.example/x",
        "https://chat.example:8443/x",
        "https://chat.example.other.example/x",
        "https://sub.chat.example/x",
        "https://chat.example@other.example/x",
        "https://other.example\\@chat.example/x",
        "https://other.example#@chat.example/x",
        "https://other.example?.chat.example/x",
        "https://chat.example/x\ny",
        "https://chat.example",
        "ftp://chat.example/x",
    ],
)
def test_a_url_that_only_resembles_an_allowed_host_is_another_host(url):
    assert webhook_hosts.host_of("https://chat.example/x") == "chat.example"
    assert webhook_hosts.host_of(url) != "chat.example"


@pytest.mark.parametrize(
    "change",
    [
        lambda bob: bob.memberships.all().delete(),
        lambda bob: User.objects.filter(pk=bob.pk).update(is_active=False),
        webhooks.remove,
    ],
    ids=["left", "deactivated", "removed"],
)
def test_what_is_due_is_dropped_if_its_reader_has_gone(cast, chat, nothing_is_sent, change):
    tell(cast)
    change(cast.bob)
    webhooks.send_due()
    assert Notice.objects.get().webhook_due is None


@pytest.mark.parametrize(
    "typed",
    [
        "<!channel> <!here> <@U024BE7LH> <!subteam^S1> <#C1>",
        "@channel @all a.@here ~town-square @\u200b\0here",
        "<https://other.example|Open in Muster>",
        "[Open in Muster](//other.example) ![x](y) [a][b]\n\n[b]: other.example",
        "https://other.example WWW.other.example &#64;all &lt;!here&gt;",
        "x\n```\n~~~\n\u202e" + "<" * 9000,
    ],
)
def test_peoples_text_can_neither_ping_nor_link(typed):
    *theirs, ours = chat_messages.message(typed, typed, "https://portal/1")["text"].split("\n")
    assert (len(theirs), ours) == (2, "<https://portal/1|Open in Muster>")
    active = r"[<>`\u202e]|[@~]\w|~~|\][(\[:]|://|www\.|&(?!amp;|lt;|gt;)"
    assert not re.search(active, " ".join(theirs), re.IGNORECASE)


def test_ordinary_text_reads_as_it_was_written():
    text = chat_messages.message("lr_0.1: failed", "Exit 1 in ~/runs: a < b.", "L")["text"]
    assert text == "lr_0.1: failed\nExit 1 in ~/runs: a &lt; b.\n<L|Open in Muster>"
