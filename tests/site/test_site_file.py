import codecs

import pytest
from django.utils import timezone

from jobs import quotas, site
from jobs.errors import Invalid
from jobs.models import Account, AuditEntry, Cluster, EnvironmentVersion, Lab, User

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"
SITE = f"""
[clusters.hawk]
scheduler = "sge"
host = "login.example.edu"
host_keys = ["{KEY} root@login"]
poll_seconds = 45
parallel_environment = "orte"

[clusters.hawk.environments.tf]
setup = \"\"\"
module load anaconda
conda activate café
\"\"\"
python = "python"

[users.erin]
email = "erin@example.edu"
site_admin = true
accounts = {{ hawk = "esmith" }}

[labs.robotics]
clusters = ["hawk"]
admins = ["erin"]
max_gpus = 8
member_max_gpus = 4
"""


def apply(text):
    site.apply(site.read_site(text.encode()))


def test_it_creates_what_it_describes(db):
    apply(SITE)

    hawk, erin = Cluster.objects.get(), User.objects.get()
    assert (hawk.poll_seconds, hawk.host_keys) == (45, [KEY])
    assert hawk.scheduler.options.parallel_environment == "orte"
    assert hawk.environments.get().latest.setup == "module load anaconda\nconda activate café"
    assert (erin.is_site_admin, erin.has_usable_password()) == (True, False)
    assert hawk.account_of(erin).login == "esmith"
    assert erin.memberships.get().is_admin
    assert quotas.allowance(erin, Lab.objects.get()).max_gpus == 4


def test_it_is_safe_to_repeat_and_deletes_nothing(cast):
    apply(SITE)
    Cluster.objects.filter(name="hawk").update(host_suffix="-ib")
    before = list(Account.objects.values("pk", "public_key")), EnvironmentVersion.objects.count()

    apply(SITE)
    assert before == (list(Account.objects.values("pk", "public_key")), 2)
    assert EnvironmentVersion.objects.count() == 2
    assert Cluster.objects.get(name="hawk").host_suffix == "-ib"
    assert cast.vision.members.count() == 3


@pytest.mark.parametrize(
    "saved",
    [
        SITE.replace("\n", "\r\n").encode(),
        codecs.BOM_UTF8 + SITE.encode(),
        SITE.encode("utf-16"),
        SITE.encode("cp1252"),
        SITE.replace('"sge"', "“sge”").replace("45", "\u00a045").encode(),
    ],
    ids=["crlf", "bom", "utf-16", "windows-1252", "word-processor"],
)
def test_it_reads_the_same_however_it_was_saved(saved):
    assert site.read_site(saved) == site.read_site(SITE.encode())


@pytest.mark.parametrize(
    ("right", "wrong", "key", "words"),
    [
        ('"sge"', '"lsf"', "clusters.hawk.scheduler", "Choose one of"),
        ("poll_seconds", "pol_seconds", "clusters.hawk.pol_seconds", "no such setting"),
        ("AAAAC3", "AAAAC4", "clusters.hawk.host_keys", "not a public key"),
        ('["erin"]', '["eric"]', "labs.robotics.admins", "no user called “eric”"),
        ("{ hawk", "{ hawks", "users.erin.accounts", "no cluster called “hawks”"),
        ("max_gpus = 8", "max_gpus = -1", "labs.robotics.max_gpus", "0 or more"),
        ("= 45", "45", "", "line 6"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_applied(db, right, wrong, key, words):
    with pytest.raises(Invalid) as refusal:
        apply(SITE.replace(right, wrong))

    (problem,) = refusal.value.problems
    assert problem.field == key
    assert words in problem.message
    assert not Cluster.objects.exists()


def test_each_change_is_audited_once(db):
    apply(SITE)
    apply(SITE)
    first = AuditEntry.objects.count()
    apply(SITE.replace("= 45", "= 90").replace("admins =", "members ="))

    assert [entry.text for entry in AuditEntry.objects.order_by("pk")[first:]] == [
        "Changed hawk: poll seconds to “90”.",
        "Made erin a member.",
    ]
    assert len(set(AuditEntry.objects.values_list("text"))) == first + 2


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ('[clusters.falcon]\nscheduler = "torque"\nhost = "127.0.0.1"', "clusters.falcon"),
        ('[users.bob]\naccounts = { falcon = "robert" }', "users.bob"),
    ],
)
def test_what_active_jobs_depend_on_is_not_changed(cast, text, key):
    cast.job()
    Account.objects.update(connected_at=timezone.now())
    with pytest.raises(Invalid) as refusal:
        apply(f"{text}\n[labs.new]")

    assert refusal.value.problems[0].field == key
    assert not Lab.objects.filter(name="new").exists()


def test_a_new_login_forgets_the_old_ones_home(cast):
    apply('[users.bob]\naccounts = { falcon = "robert" }')
    account = cast.falcon.account_of(cast.bob)
    assert (account.login, account.home, account.condition) == ("robert", "", "fine")


@pytest.mark.parametrize(
    ("setup", "shell"),
    [
        ("module load tf; setenv A 1", "csh"),
        ("source /usr/share/modules/init/tcsh && module load tf", "csh"),
        ("set path = (~/bin $path)", "csh"),
        ("set -e; source ~/tf/bin/activate", "bash"),
        ("export SETENV=1", "bash"),
    ],
)
def test_set_up_lines_show_their_shell_where_none_is_named(db, setup, shell):
    apply(f'{SITE}\n[clusters.hawk.environments.new]\nsetup = "{setup}"')
    assert EnvironmentVersion.objects.get(environment__name="new").shell == shell
