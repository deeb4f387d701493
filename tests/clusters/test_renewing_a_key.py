import pytest

from jobs import transport
from jobs.transport import keys

pytestmark = pytest.mark.slow

LAPTOP = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl laptop"


def installed(desk):
    file = desk.centre.home(desk.account.login) / ".ssh/authorized_keys"
    return [line for line in file.read_text().splitlines() if line]


def logs_in_afresh(desk):
    transport.disconnect(desk.account.pk)
    return transport.connect(desk.account, asked=True).run("true").exit_code == 0


@pytest.mark.parametrize("person", ["bob", "carol"], ids=["bash", "tcsh"])
def test_a_key_is_renewed_in_place_with_its_options_and_beside_the_owners_own(desk, person):
    desk.user = getattr(desk.cast, person)
    old = keys.authorized_line(desk.account)
    desk.centre.authorize(f'{LAPTOP}\nfrom="127.0.0.1",{old}', desk.account.login)

    findings = desk.do("cluster_renew")
    new = keys.authorized_line(desk.account)
    assert {finding.state for finding in findings.values()} == {"succeeded"}
    assert new != old
    assert installed(desk) == [LAPTOP, f'from="127.0.0.1",{new}']
    assert logs_in_afresh(desk)


def test_a_site_that_reads_keys_elsewhere_keeps_the_old_key(desk):
    desk.install_key()
    before, registry = installed(desk), desk.centre.folder / "etc/registry"
    registry.write_text(before[0])
    desk.centre.demand(f"AuthorizedKeysFile {registry}")

    finding = desk.do("cluster_renew")["New key"]
    assert (finding.state, "old key is still in use" in finding.fix) == ("failed", True)
    assert installed(desk) == before == [keys.authorized_line(desk.account)]
    assert logs_in_afresh(desk)
