"""Asking a portal what it holds, in the same way for a release and for today's code."""

import html
import io
import re
import tarfile

import requests

ROWS = """
from django.apps import apps
result = {{name: list(apps.get_model(name).objects.order_by("pk").values()) for name in {!r}}}
"""


class Browser(requests.Session):
    def __init__(self, url):
        super().__init__()
        self.url, self.trust_env = url, False

    def visit(self, path):
        response = self.get(self.url + path, allow_redirects=False, timeout=120)
        assert response.status_code == 200, f"{path} answered {response.status_code}"
        return response

    def submit(self, path, **form):
        form["csrfmiddlewaretoken"] = self.cookies["csrftoken"]
        response = self.post(self.url + path, form, timeout=120)
        assert response.ok, f"{path} answered {response.status_code}: {response.text}"

    def sign_in(self, name, password):
        self.visit("/accounts/login/")
        self.submit("/accounts/login/", login=name, password=password)
        assert "sessionid" in self.cookies, f"The password of {name} was refused."

    def phrases_missing(self, pages):
        """Each page's path, with those of its phrases that it does not show."""
        shown = {path: self._with_sweeps_unfolded(path) for path in pages}
        return [(path, text) for path in pages for text in pages[path] if text not in shown[path]]

    def _with_sweeps_unfolded(self, path):
        """Jobs has one row for a sweep, with a link that lists its runs."""
        page = html.unescape(self.visit(path).text)
        links = re.findall(r'id="runs-of-\d+"\s+href="([^"]+)"', page)
        return page + "".join(html.unescape(self.visit(link).text) for link in links)


def answer(portal, browser, path):
    """The JSON at a path, or an archive's files by name, or else the text."""
    if path.startswith("/api/v1/"):
        response = portal.get(path.removeprefix("/api/v1"))
        assert response.ok, f"{path} answered {response.status_code}: {response.text}"
    else:
        response = browser.visit(path)
    kind = response.headers["Content-Type"].partition(";")[0]
    if kind == "application/json":
        return response.json()
    return _files_in(response.content) if kind == "application/gzip" else response.content.decode()


def rows(portal, models):
    return portal.shell(ROWS.format(list(models)))


def losses(then, now, where=""):
    """Yield a sentence for each part of `then` that `now` lacks. Objects may have gained keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            if key in now:
                yield from losses(value, now[key], f"{where}[{key}]")
            else:
                yield f"{where}[{key}] is gone"
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from losses(*pair, f"{where}[{index}]")
    elif then != now:
        yield f"{where} was {then!r:.300} and is {now!r:.300}"


def _files_in(content):
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        files = [(each.name, archive.extractfile(each).read()) for each in archive if each.isfile()]
    return [[name, data.decode(errors="backslashreplace")] for name, data in sorted(files)]
