"""Django's settings, and Jobsite's own. Each is read from a JOBSITE_ variable; docs/settings.md lists them."""

import os
from pathlib import Path
from urllib.parse import urlsplit

import dj_database_url
import psutil
from django.core.exceptions import ImproperlyConfigured

from jobsite.core.home import Home
from jobsite.core.log_lines import logging_config


def _text(name: str, default: str = "") -> str:
    return os.environ.get(f"JOBSITE_{name}") or default


def _items(name: str) -> list[str]:
    return [item.strip() for item in _text(name).split(",") if item.strip()]


def _number(name: str, default: int) -> int:
    value = _text(name, str(default))
    if not value.isdecimal():
        raise ImproperlyConfigured(f"JOBSITE_{name} must be a whole number, not {value!r}.")
    return int(value)


_PACKAGE = Path(__file__).resolve().parent
_MB = 1024 * 1024

HOME = Home.from_environment()
DATA_FOLDER = HOME.data
SITE_URL = _text("URL", "http://127.0.0.1:8000").rstrip("/")

WORKER_MEMORY_MB = _number("WORKER_MEMORY_MB", psutil.virtual_memory().total // _MB)
LEASE_SECONDS = _number("LEASE_SECONDS", 30)
STOP_GRACE_SECONDS = _number("STOP_GRACE_SECONDS", 10)
DRAIN_SECONDS = _number("DRAIN_SECONDS", 3)
ENGINE_IDLE_SECONDS = _number("ENGINE_IDLE_SECONDS", 900)
MAX_WAITING_TICKS = _number("MAX_WAITING_TICKS", 10)
MAX_CAUGHT_UP_TICKS = _number("MAX_CAUGHT_UP_TICKS", 1000)
FILE_POLL_SECONDS = _number("FILE_POLL_SECONDS", 10)
MAX_BACKFILL_RUNS = _number("MAX_BACKFILL_RUNS", 10_000)
MAX_QUEUED_RUNS = _number("MAX_QUEUED_RUNS", 20_000)
MAX_LOG_BYTES = _number("MAX_LOG_MB", 1024) * _MB
MAX_UPLOAD_BYTES = _number("MAX_UPLOAD_MB", 10_240) * _MB
DISK_RESERVE_BYTES = _number("DISK_RESERVE_MB", 1024) * _MB
KEEP_RUNS_DAYS = _number("KEEP_RUNS_DAYS", 400)
KEEP_LOGS_DAYS = _number("KEEP_LOGS_DAYS", 90)
KEEP_TRANSACTIONS_DAYS = _number("KEEP_TRANSACTIONS_DAYS", 30)
KEEP_DELIVERIES_DAYS = _number("KEEP_DELIVERIES_DAYS", 90)
KEEP_AUDIT_DAYS = _number("KEEP_AUDIT_DAYS", 0)
KEEP_CACHE_DAYS = _number("KEEP_CACHE_DAYS", 30)
SWEEP_INTERVAL_SECONDS = _number("SWEEP_INTERVAL_SECONDS", 3600)
SWEEP_GRACE_SECONDS = _number("SWEEP_GRACE_SECONDS", 3600)
HEARTBEAT_URL = _text("HEARTBEAT_URL")
HEARTBEAT_SECONDS = _number("HEARTBEAT_SECONDS", 60)
LOCAL_GIT_FOLDERS = [Path(folder) for folder in _items("LOCAL_GIT_FOLDERS")]
SMTP_URL = _text("SMTP_URL")
MAIL_FROM = _text("MAIL_FROM", "jobsite@localhost")

SECRET_KEY = HOME.secret_key()
SECRET_KEY_FALLBACKS = HOME.old_secret_keys()
DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", urlsplit(SITE_URL).hostname, *_items("ALLOWED_HOSTS")]
CSRF_TRUSTED_ORIGINS = [SITE_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SITE_URL.startswith("https:")
PROXIES = _number("PROXIES", 0)
if PROXIES and SITE_URL.startswith("https:"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = urlsplit(SITE_URL).netloc
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # HSTS for subdomains and the preload list bind hosts that are not Jobsite's.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
SESSION_COOKIE_NAME = "jobsite_session"
CSRF_COOKIE_NAME = "jobsite_csrf"
DATA_UPLOAD_MAX_MEMORY_SIZE = 8 * _MB
# A group's form may list 10,000 members.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000

DATABASES = {
    "default": dj_database_url.parse(
        HOME.database_url() or "postgresql:///jobsite", conn_max_age=None, conn_health_checks=True
    )
}
# So that a server which has gone silent counts as away within a minute. The URL's own values win.
DATABASES["default"]["OPTIONS"] = {
    "connect_timeout": 10,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
    **(DATABASES["default"].get("OPTIONS") or {}),
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# Each subject's `urls` and `api` modules are mounted by jobsite.site.
SUBJECTS = [
    "jobsite.core.access",
    "jobsite.core.accounts",
    "jobsite.core.audit",
    "jobsite.core.workers",
    "jobsite.core.alerts",
    "jobsite.core.events",
    "transformations.files",
    "transformations.connections",
    "transformations.datasets",
    "transformations.logstores",
    "transformations.streams",
    "jobs.definitions",
    "jobs.backfills",
    "jobs.runs",
    "jobs.pipelines",
    "schedules.definitions",
    "schedules.builds",
    "schedules.lineage",
    "jobsite.site.as_code",
    "jobsite.site.backup",
    "jobsite.site.retention",
    "jobsite.site.system",
    "jobsite.site",
]
INSTALLED_APPS = [
    *SUBJECTS,
    "jobsite.core.web",
    "jobsite.core.web.admin_site.AdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "django_filters",
    "django_htmx",
    "django_q",
    "django_tables2",
    "ninja",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "jobsite.core.web.security.security_headers_middleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "jobsite.core.web.polls.pacing_middleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "jobsite.core.audit.origins.origin_middleware",
    "jobsite.core.web.middleware.time_zone_middleware",
    "jobsite.core.web.middleware.api_errors_middleware",
    "jobsite.core.web.middleware.LoginRequiredMiddleware",
    "jobsite.core.web.middleware.RefusalMiddleware",
]
APPEND_SLASH = False
ROOT_URLCONF = "jobsite.site.root_urls"

AUTH_USER_MODEL = "access.User"
AUTH_PASSWORD_VALIDATORS = [{"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"}]
LOGIN_URL = "login"
LOGOUT_REDIRECT_URL = "login"
PASSWORD_RESET_TIMEOUT = 24 * 3600

OIDC_ISSUER = _text("OIDC_ISSUER").rstrip("/")
OIDC_NAME = _text("OIDC_NAME", "single sign-on")
OIDC_GROUPS_CLAIM = _text("OIDC_GROUPS_CLAIM", "groups")
OIDC_ADMIN_GROUP = _text("OIDC_ADMIN_GROUP").removeprefix("/")
OIDC_ALLOWED_GROUPS = [group.removeprefix("/") for group in _items("OIDC_ALLOWED_GROUPS")]
OIDC_ALLOWED_DOMAINS = [domain.lower() for domain in _items("OIDC_ALLOWED_DOMAINS")]
if OIDC_ISSUER:
    # It is TLS that proves an ID token to be the provider's.
    if not OIDC_ISSUER.startswith("https://") and urlsplit(OIDC_ISSUER).hostname not in ("localhost", "127.0.0.1"):
        raise ImproperlyConfigured("JOBSITE_OIDC_ISSUER must start with https://.")
    if not _text("OIDC_CLIENT_ID"):
        raise ImproperlyConfigured("JOBSITE_OIDC_ISSUER needs JOBSITE_OIDC_CLIENT_ID.")
    # Their tables stay empty, so a site can gain and lose its provider at any start.
    INSTALLED_APPS += ["allauth.account", "allauth.socialaccount", "allauth.socialaccount.providers.openid_connect"]
    MIDDLEWARE += ["allauth.account.middleware.AccountMiddleware"]
    SOCIALACCOUNT_ADAPTER = "jobsite.core.accounts.openid.Adapter"
    SOCIALACCOUNT_PROVIDERS = {
        "openid_connect": {
            "OAUTH_PKCE_ENABLED": True,
            "SCOPE": ["openid", "profile", "email", *_items("OIDC_EXTRA_SCOPES")],
            "APP": {
                "provider_id": "sso",
                "client_id": _text("OIDC_CLIENT_ID"),
                "secret": _text("OIDC_CLIENT_SECRET"),
                "settings": {"server_url": OIDC_ISSUER},
            },
        }
    }

FORM_RENDERER = "django.forms.renderers.TemplatesSetting"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A wheel holds the templates inside the package; a checkout, beside it.
        "DIRS": [_PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_PACKAGE / "static"]
WHITENOISE_USE_FINDERS = True
# Each library's folder has its version in its name.
WHITENOISE_IMMUTABLE_FILE_TEST = r"^/static/vendor/"

USE_I18N = False
TIME_ZONE = "UTC"
FORMAT_MODULE_PATH = "jobsite.core.web.formats"

Q_CLUSTER = {
    "name": "jobsite",
    "orm": "default",
    "broker_class": "jobsite.core.workers.broker.NotifyBroker",
    # A task that a worker took but never claimed comes back after `retry` seconds. django-q2 insists on a
    # `timeout` below that; workers are started without one, as runs have their own.
    "retry": 10,
    "timeout": 9,
    "recycle": 100_000,
    "log_level": "WARNING",
}

LOGGING = logging_config(_text("LOG_LEVEL", "WARNING"), _text("LOG_FORMAT", "text"))
