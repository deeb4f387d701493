import pytest

from jobs.clusters import login_node, operations
from tests.harness.projects import folder_of

pytestmark = pytest.mark.slow

# Inside the centre's own network, where nothing listens on the first.
ORIGIN, PROXY_PORT = "127.0.0.1:8001", 8002


def test_a_fetch_runs_as_the_member_through_the_proxy_of_their_login_profile(desk, centre):
    desk.install_key()
    # A web server takes a proxy's request for one with a long path.
    served = folder_of(centre.folder, {f"http:/{ORIGIN}/set": "by proxy"}, "served")
    server = f"/usr/bin/python3 -m http.server -b 127.0.0.1 -d {served} {PROXY_PORT}"
    centre.sandbox.spawn("proxy", server)
    centre.wait_until(f"curl --silent --noproxy 127.0.0.1 http://127.0.0.1:{PROXY_PORT}/")
    profile = f"unset no_proxy NO_PROXY; export http_proxy=http://127.0.0.1:{PROXY_PORT}"
    with centre.profile(profile, "muster-bob", ".bash_profile"):
        chore = login_node.fetch(desk.user, desk.cast.falcon, [f"http://{ORIGIN}/set"], "~/muster")
        operations.perform(chore.pk)
    assert desk.findings["Fetch"].state == "succeeded", desk.findings
    home = centre.home("muster-bob")
    assert (home / "muster/set").read_text() == "by proxy"
    assert (home / "muster/set").stat().st_uid == home.stat().st_uid
