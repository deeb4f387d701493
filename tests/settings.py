"""The portal's own settings, with a data folder that is thrown away."""

import atexit
import os
import shutil
import tempfile

os.environ["MUSTER_DATA"] = tempfile.mkdtemp(prefix="muster-data-")
atexit.register(shutil.rmtree, os.environ["MUSTER_DATA"], ignore_errors=True)
for name in ("MUSTER_URL", "REDIS_URL"):
    os.environ.pop(name, None)
os.environ["DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")

from portal.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
SERVESTATIC_AUTOREFRESH = True
# All of a process's tests come from one address, so they would share these counts.
MUSTER_STRANGER_REQUESTS_A_MINUTE = MUSTER_WRONG_SECRETS_A_MINUTE = MUSTER_CHANGES_A_MINUTE = 0
if not os.environ["DATABASE_URL"]:
    # A file, since the `site` fixture's threads each open the database for themselves.
    DATABASES["default"]["TEST"] = {"NAME": f"{MUSTER_DATA}/test.sqlite3"}  # noqa: F405
