"""What the client records of a repository, and what the portal keeps of that."""

import json

import pytest

from jobs.scripts.git_urls import page_of, without_credentials
from portal.cli.client import git, sending
from tests.harness.projects import folder_of

COMMIT = "a" * 40


def described(folder, *names):
    return git.describe(folder, [folder / name for name in names or ["."]])


def test_the_commit_the_branch_and_the_remote_are_recorded(repository):
    assert described(repository.path) == {
        "commit": "",
        "branch": "main",
        "dirty": True,
        "url": "",
        "folder": "",
    }
    commit = repository.commit({"lab/train.py": "1"})
    repository.git("remote", "add", "hub", "https://bob:hunter22@example.edu/lab.git")
    assert described(repository.path / "lab", "train.py") == {
        "commit": commit,
        "branch": "main",
        "dirty": False,
        "url": "https://example.edu/lab.git",
        "folder": "lab",
    }
    repository.git("worktree", "add", "--quiet", "--detach", "../beside")
    found = described(repository.path.parent / "beside")
    assert (found["commit"], found["branch"], found["dirty"]) == (commit, "", False)


def test_an_untracked_file_is_a_change_only_if_it_is_sent(repository):
    top = repository.path
    repository.commit({"train.py": "1", "README": "", ".gitignore": "scratch/\n"})
    folder_of(top, {"__pycache__/a.pyc": "", "scratch/try.py": ""}, ".")
    assert (described(top)["dirty"], described(top / "scratch")["dirty"]) == (False, True)
    assert described(top, "train.py", "scratch/try.py")["dirty"]
    (top / "new.py").touch()
    assert (described(top, "train.py")["dirty"], described(top)["dirty"]) == (False, True)
    (top / "README").write_text("changed")
    assert described(top, "train.py")["dirty"]


def test_nothing_is_recorded_outside_a_repository_or_without_git(repository, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    assert described(tmp_path) == {}
    monkeypatch.setenv("PATH", str(tmp_path))
    assert described(repository.path) == {}


def test_the_same_files_at_another_commit_are_another_version(cast, repository):
    api = cast.api(cast.bob)

    class Portal:
        def get(self, route):
            return api.get(f"/api/v1{route}").json()

        def ask(self, method, route, headers, body):
            sent = b"".join(body())
            return api.generic(method, f"/api/v1{route}", sent, headers["Content-Type"]).json()

    def send():
        found = sending.send_code(Portal(), "/scripts", [repository.path / "train.py"], {})
        return found["version"], found["git"]["commit"]

    first = repository.commit({"train.py": "print(1)\n"})
    assert [send(), send()] == [(1, first)] * 2
    second = repository.commit()
    assert send() == (2, second)


def test_the_portal_checks_what_a_client_says(cast):
    def send(**said):
        fields = {"text": "print(1)", "git": json.dumps(said)}
        return cast.api(cast.bob).post("/api/v1/scripts", fields)

    assert send(commit="<b>").status_code == 422
    kept = send(commit=COMMIT, url="https://token@example.edu/a", cluster="falcon").json()["git"]
    assert (kept["url"], kept["cluster"]) == ("https://example.edu/a", "")


@pytest.mark.parametrize(
    ("url", "kept", "page"),
    [
        ("https://ghp_x@github.com/a/b.git", "https://github.com/a/b.git", "github.com/a/b"),
        ("https://bob:p/#@ss@example.edu/b?token=x", "https://example.edu/b", ""),
        ("https://example.edu/@bob/b", "https://example.edu/@bob/b", ""),
        ("ssh://git:pw@gitlab.com/a/b", "ssh://git@gitlab.com/a/b", "gitlab.com/a/b"),
        ("git@github.com:a/b.git", "git@github.com:a/b.git", "github.com/a/b"),
        ("oauth2:glpat-x@gitlab.com/a/b", "", ""),
        ("helper::https://bob:pw@example.edu/b", "", ""),
    ],
)
def test_a_remote_loses_its_credentials_and_a_known_host_gets_a_link(url, kept, page):
    assert without_credentials(url) == kept
    assert page_of(kept, COMMIT) == (page and f"https://{page}/commit/{COMMIT}")
