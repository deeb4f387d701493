"""The tests' own user may read everything, so this needs a real account behind a real sshd."""

import pytest
import requests

pytestmark = pytest.mark.slow


def test_what_an_account_may_not_read_is_told_apart_from_what_is_missing(portal):
    with requests.Session() as browser:
        browser.trust_env = False
        browser.get(portal.link("bob"))

        def ask(page, path):
            return browser.get(
                f"{portal.url}/files/{page}/", params={"cluster": "slurm", "path": path}
            )

        assert "Permission denied" in ask("contents", "/root").text
        assert "You may not enter /root on slurm." in ask("contents", "/root/data").text
        assert "You may not read /etc/shadow on slurm." in ask("contents", "/etc/shadow").text
        system_folder = ask("contents", "/usr").text
        assert "Read only" in system_folder
        assert "Upload files" not in system_folder
