import os

from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver
from django.utils.module_loading import import_string

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "webapp.settings")
application = get_wsgi_application()
application.request_class = import_string("webapp.api.middleware.AnyCharsetRequest")
get_resolver().url_patterns  # noqa: B018 (the views are imported once, before any fork)
