import os

import django

from portal.bodies import limit_bodies
from portal.streams import Handler

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
django.setup(set_prefix=False)
application = limit_bodies(Handler())
