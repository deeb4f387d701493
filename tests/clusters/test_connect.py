import logging

import pytest
from django.core import serializers

from jobs import transport
from jobs.clusters import prompts
from jobs.models import Account, AuditEntry, Chore, Condition
from jobs.runtime import pubsub
from tests.clusters.centre import CODE, KEY_AND_CODE, PASSWORD, PASSWORDS
from tests.harness.machine import wait_for

pytestmark = pytest.mark.slow


def test_connect_is_refused_until_a_site_admin_allows_it(desk):
    desk.centre.demand(KEY_AND_CODE)
    desk.install_key()
    assert "a site admin can allow Connect" in desk.do("cluster_test")["Login"].fix
    assert "has not allowed Connect" in desk.post("cluster_connect").text
    assert not Chore.objects.filter(kind="connect").exists()


def test_a_password_installs_the_key_and_is_kept_nowhere(desk, caplog, monkeypatch):
    desk.set(allow_prompts=True)
    desk.centre.demand(PASSWORDS)
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "paramiko")
    sent, publish = [], pubsub.publish
    monkeypatch.setattr(pubsub, "publish", lambda *hint: (sent.append(hint), publish(*hint)))

    with desk.doing("cluster_connect", install_key="on"):
        question = desk.answer(PASSWORD)
    assert question["prompts"] == [{"label": "Password for muster-bob@127.0.0.1:", "echo": False}]
    assert "installed and works" in desk.findings["Staying connected"].detail
    rows = [*Chore.objects.all(), *Account.objects.all(), *AuditEntry.objects.all()]
    assert sent
    assert PASSWORD not in serializers.serialize("json", rows) + caplog.text + repr(sent)

    transport.disconnect(desk.account.pk)
    assert transport.connect(desk.account).run("id -un").stdout == "muster-bob\n"


def test_a_second_factor_keeps_its_connection_and_is_asked_for_again_when_that_drops(desk):
    desk.set(allow_prompts=True)
    desk.centre.demand(KEY_AND_CODE)
    desk.install_key()
    with desk.doing("cluster_connect", install_key="on"):
        question = desk.answer(CODE)
    assert "Use the code in your app." in question["prompts"][0]["label"]
    assert "keeps this connection open" in desk.findings["Staying connected"].detail
    assert desk.do("cluster_test")["File transfer"].state == "succeeded"

    link = transport.connect(desk.account).link
    desk.centre.cut_connections()
    wait_for(lambda: not link.is_alive)
    with pytest.raises(transport.SignInNeeded):
        transport.connect(desk.account)
    assert "<b>Sign-in needed.</b>" in desk.page()

    with desk.doing("cluster_connect"):
        desk.answer(CODE)
    assert desk.account.condition == Condition.FINE


def test_a_site_may_want_the_password_before_the_key(desk):
    desk.set(allow_prompts=True)
    desk.centre.demand("PasswordAuthentication yes\nAuthenticationMethods password,publickey")
    desk.install_key()
    with desk.doing("cluster_connect"):
        desk.answer(PASSWORD)
    assert desk.account.condition == Condition.FINE


def test_a_wrong_answer_is_not_tried_again(desk):
    desk.set(allow_prompts=True)
    desk.centre.demand(KEY_AND_CODE)
    desk.install_key()
    with desk.doing("cluster_connect"):
        desk.answer("000000")
    assert desk.findings["Login"].detail == "The answers were not accepted for muster-bob."
    assert desk.account.condition == Condition.SIGN_IN_NEEDED


@pytest.mark.parametrize("rules", [PASSWORDS, KEY_AND_CODE], ids=["password", "code"])
def test_a_question_can_be_left_or_stopped(desk, monkeypatch, rules):
    desk.set(allow_prompts=True)
    desk.centre.demand(rules)
    if rules == KEY_AND_CODE:
        desk.install_key()
    with desk.doing("cluster_connect"):
        wait_for(lambda: desk.chore.question)
        desk.cast.browser(desk.user).post(f"/clusters/chores/{desk.chore.pk}/stop")
    assert desk.findings["Login"].detail == "Stopped."

    monkeypatch.setattr(prompts, "ANSWER_SECONDS", 0.1)
    assert "not answered in time" in desk.do("cluster_connect")["Login"].detail
    assert not desk.chore.question
