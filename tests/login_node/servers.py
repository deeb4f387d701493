"""Loopback servers and Git repositories for a login node to fetch from."""

import base64
import os
import re
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.harness.projects import folder_of

GIT_VARIABLES = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class Handler(BaseHTTPRequestHandler):
    """It is a proxy too, to itself alone."""

    def do_GET(self):
        web, path = self.server, urlsplit(self.path).path
        start = int(re.sub(r"\D", "", self.headers.get("Range", "")) or 0)
        web.asked.append((self.path, start))
        login = web.login and f"Basic {base64.b64encode(web.login.encode()).decode()}"
        if login and self.headers.get("Authorization") != login:
            return self.answer(401, {"WWW-Authenticate": 'Basic realm="x"'})
        found = web.files.get(path, 404)
        if path in web.hang_ups:
            return web.hang_ups.remove(path)
        if isinstance(found, int):
            return self.answer(found)
        if isinstance(found, str):
            return self.answer(302, {"Location": found})
        headers = {"ETag": f'"{hash(found)}"', "Content-Type": web.content_type}
        if not (start and web.has_ranges):
            return self.answer(200, headers, found)
        headers["Content-Range"] = f"bytes {start}-{len(found) - 1}/{len(found)}"
        return self.answer(206, headers, found[start:])

    def do_CONNECT(self):
        self.answer(403)

    def answer(self, status, headers=(), body=b""):
        web = self.server
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        cut = web.cuts.pop(0) if body and web.cuts else None
        with suppress(OSError):
            self.wfile.write(body[:cut])
        if cut:
            web.may_hang_up.wait()


@contextmanager
def web_server():
    """A file is bytes, a status, or a URL to redirect to. Each of `cuts` ends one answer early."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as web:
        web.url = f"http://127.0.0.1:{web.server_port}"
        web.files, web.asked, web.cuts, web.login = {}, [], [], ""
        web.has_ranges, web.content_type = True, "application/octet-stream"
        web.hang_ups = set()
        web.may_hang_up = threading.Event()
        web.may_hang_up.set()
        threading.Thread(target=web.serve_forever, args=[0.01]).start()
        try:
            yield web
        finally:
            web.may_hang_up.set()
            web.shutdown()


class Repository:
    def __init__(self, path):
        self.path, self.url = path, str(path)
        path.mkdir(parents=True, exist_ok=True)
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        settings = ["user.name=Bob", "user.email=bob@example.edu", "protocol.file.allow=always"]
        command = ["git", *(word for each in settings for word in ("-c", each)), *arguments]
        variables = os.environ | GIT_VARIABLES
        return subprocess.check_output(command, cwd=self.path, env=variables, text=True).strip()

    def commit(self, files=()):
        folder_of(self.path, dict(files), ".")
        self.git("add", "--all", "--force")
        self.git("commit", "--allow-empty", "--message=Change")
        return self.git("rev-parse", "HEAD")

    def serve(self, web):
        self.git("update-server-info")
        inside = [path for path in (self.path / ".git").rglob("*") if path.is_file()]
        web.files |= {
            f"/project.git/{path.relative_to(self.path / '.git')}": path.read_bytes()
            for path in inside
        }
        return f"{web.url}/project.git"
