"""The real settings, in a throwaway home, so that no test or check touches a user's site."""

import atexit
import os
import shutil
import tempfile

os.environ["MEDALBOARD_HOME"] = tempfile.mkdtemp(prefix="medalboard-test-")
atexit.register(shutil.rmtree, os.environ["MEDALBOARD_HOME"], ignore_errors=True)
os.environ["MEDALBOARD_DATABASE_URL"] = os.environ.get("MEDALBOARD_TEST_DATABASE_URL", "")

from webapp.settings import *  # noqa: E402, F403

ALLOWED_HOSTS = ["testserver"]
SITE_URL = "http://testserver"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
API_VISITOR_RATE = API_USER_RATE = 0  # or tests would add to each other's counts
WHITENOISE_AUTOREFRESH = True  # or each test's client would index every static file
