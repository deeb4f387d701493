"""The portal's own settings, with a data folder that is thrown away."""

import atexit
import os
import shutil
import tempfile

os.environ["MUSTER_DATA"] = tempfile.mkdtemp(prefix="muster-data-")
atexit.register(shutil.rmtree, os.environ["MUSTER_DATA"], ignore_errors=True)
for name in ("MUSTER_URL", "DATABASE_URL", "REDIS_URL"):
    os.environ.pop(name, None)

from portal.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
SERVESTATIC_AUTOREFRESH = True
# A file, since the `site` fixture's threads each open the database for themselves.
DATABASES["default"]["TEST"] = {"NAME": f"{MUSTER_DATA}/test.sqlite3"}  # noqa: F405
