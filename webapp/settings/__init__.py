"""Every setting. Those that can differ come from the environment: see docs/settings.md."""

from webapp.settings.accounts import *
from webapp.settings.api import *
from webapp.settings.database import *
from webapp.settings.gpu_hosts import *
from webapp.settings.limits import *
from webapp.settings.mirror import *
from webapp.settings.operations import *
from webapp.settings.site import *
from webapp.settings.storage import *
from webapp.settings.tasks import *
from webapp.settings.web import *
