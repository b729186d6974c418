"""Django's settings, and Jobsite's own. jobsite.core.variables has each variable's default and meaning."""

from pathlib import Path
from urllib.parse import urlsplit

import dj_database_url
import psutil
from django.core.exceptions import ImproperlyConfigured

from jobsite.core.home import Home
from jobsite.core.log_lines import logging_config
from jobsite.core.variables import choice, items, number, text

_PACKAGE = Path(__file__).resolve().parent
_MB = 1024 * 1024

HOME = Home.from_environment()
DATA_FOLDER = HOME.data
SITE_URL = text("URL").rstrip("/")

WORKER_MEMORY_MB = number("WORKER_MEMORY_MB", psutil.virtual_memory().total // _MB)
LEASE_SECONDS = number("LEASE_SECONDS")
STOP_GRACE_SECONDS = number("STOP_GRACE_SECONDS")
DRAIN_SECONDS = number("DRAIN_SECONDS")
ENGINE_IDLE_SECONDS = number("ENGINE_IDLE_SECONDS")
MAX_WAITING_TICKS = number("MAX_WAITING_TICKS")
MAX_CAUGHT_UP_TICKS = number("MAX_CAUGHT_UP_TICKS")
FILE_POLL_SECONDS = number("FILE_POLL_SECONDS")
MAX_BACKFILL_RUNS = number("MAX_BACKFILL_RUNS")
MAX_QUEUED_RUNS = number("MAX_QUEUED_RUNS")
SILENCE_SECONDS = number("SILENCE_SECONDS")
MAX_LOG_BYTES = number("MAX_LOG_MB") * _MB
MAX_FAILED_EVENTS_BYTES = number("MAX_FAILED_EVENTS_MB") * _MB
MAX_UPLOAD_BYTES = number("MAX_UPLOAD_MB") * _MB
DISK_RESERVE_BYTES = number("DISK_RESERVE_MB") * _MB
KEEP_RUNS_DAYS = number("KEEP_RUNS_DAYS")
KEEP_LOGS_DAYS = number("KEEP_LOGS_DAYS")
KEEP_TRANSACTIONS_DAYS = number("KEEP_TRANSACTIONS_DAYS")
KEEP_DELIVERIES_DAYS = number("KEEP_DELIVERIES_DAYS")
KEEP_FAILED_EVENTS_DAYS = number("KEEP_FAILED_EVENTS_DAYS")
KEEP_AUDIT_DAYS = number("KEEP_AUDIT_DAYS")
KEEP_CACHE_DAYS = number("KEEP_CACHE_DAYS")
SWEEP_INTERVAL_SECONDS = number("SWEEP_INTERVAL_SECONDS")
SWEEP_GRACE_SECONDS = number("SWEEP_GRACE_SECONDS")
HEARTBEAT_URL = text("HEARTBEAT_URL")
HEARTBEAT_SECONDS = number("HEARTBEAT_SECONDS")
LOCAL_GIT_FOLDERS = [Path(folder) for folder in items("LOCAL_GIT_FOLDERS")]
SMTP_URL = text("SMTP_URL")
SMTP_TLS = choice("SMTP_TLS", ["verify", "unverified", "if_offered"])
MAIL_FROM = text("MAIL_FROM")

SECRET_KEY = HOME.secret_key()
SECRET_KEY_FALLBACKS = HOME.old_secret_keys()
DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", urlsplit(SITE_URL).hostname, *items("ALLOWED_HOSTS")]
CSRF_TRUSTED_ORIGINS = [SITE_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SITE_URL.startswith("https:")
PROXIES = number("PROXIES")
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
    "jobsite.core.audit_log",
    "jobsite.core.teams",
    "jobsite.core.workers",
    "jobsite.core.alerts",
    "jobsite.core.events",
    "transformations.files",
    "transformations.connections",
    "transformations.datasets",
    "transformations.logstores",
    "transformations.streams",
    "transformations.workbench",
    "transformations.sharing",
    "jobs.definitions",
    "jobs.runs",
    "jobs.execution",
    "jobs.backfills",
    "jobs.edits",
    "jobs.pipelines",
    "jobs.pages",
    "schedules.definitions",
    "schedules.builds",
    "schedules.scheduler",
    "schedules.lineage",
    "jobsite.site.as_code",
    "jobsite.site.backup",
    "jobsite.site.retention",
    "jobsite.site.system",
    "jobsite.site.monitoring",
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
    "transformations.logstores.otlp_replies.otlp_errors_middleware",
    "jobsite.core.web.middleware.api_errors_middleware",
    "jobsite.core.web.middleware.LoginRequiredMiddleware",
    "jobsite.core.web.middleware.RefusalMiddleware",
    "jobsite.core.web.conflicts.saves_in_turn_middleware",
]
APPEND_SLASH = False
ROOT_URLCONF = "jobsite.site.root_urls"

AUTH_USER_MODEL = "access.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "jobsite.core.access.password_rule.NotGuessable"},
]
LOGIN_URL = "login"
LOGOUT_REDIRECT_URL = "login"
PASSWORD_RESET_TIMEOUT = 24 * 3600

OIDC_ISSUER = text("OIDC_ISSUER").rstrip("/")
OIDC_NAME = text("OIDC_NAME")
OIDC_GROUPS_CLAIM = text("OIDC_GROUPS_CLAIM")
OIDC_ADMIN_GROUP = text("OIDC_ADMIN_GROUP").removeprefix("/")
OIDC_ALLOWED_GROUPS = [group.removeprefix("/") for group in items("OIDC_ALLOWED_GROUPS")]
OIDC_ALLOWED_DOMAINS = [domain.lower() for domain in items("OIDC_ALLOWED_DOMAINS")]
OIDC_DOMAIN_CLAIM = text("OIDC_DOMAIN_CLAIM")
if OIDC_ISSUER:
    # It is TLS that proves an ID token to be the provider's.
    if not OIDC_ISSUER.startswith("https://") and urlsplit(OIDC_ISSUER).hostname not in ("localhost", "127.0.0.1"):
        raise ImproperlyConfigured("JOBSITE_OIDC_ISSUER must start with https://.")
    if not text("OIDC_CLIENT_ID"):
        raise ImproperlyConfigured("JOBSITE_OIDC_ISSUER needs JOBSITE_OIDC_CLIENT_ID.")
    # Their tables stay empty, so a site can gain and lose its provider at any start.
    INSTALLED_APPS += ["allauth.account", "allauth.socialaccount", "allauth.socialaccount.providers.openid_connect"]
    MIDDLEWARE += ["allauth.account.middleware.AccountMiddleware"]
    SOCIALACCOUNT_ADAPTER = "jobsite.core.accounts.openid.Adapter"
    SOCIALACCOUNT_PROVIDERS = {
        "openid_connect": {
            "OAUTH_PKCE_ENABLED": True,
            "SCOPE": ["openid", "profile", "email", *items("OIDC_EXTRA_SCOPES")],
            "APP": {
                "provider_id": "sso",
                "client_id": text("OIDC_CLIENT_ID"),
                "secret": text("OIDC_CLIENT_SECRET"),
                "settings": {"server_url": OIDC_ISSUER},
            },
        }
    }

PASSWORD_LOGIN = choice("PASSWORD_LOGIN", ["everyone", "admins", "nobody"])
if PASSWORD_LOGIN == "nobody" and not OIDC_ISSUER:
    raise ImproperlyConfigured("JOBSITE_PASSWORD_LOGIN=nobody needs JOBSITE_OIDC_ISSUER, or nobody could log in.")
PROJECT_CREATORS = choice("PROJECT_CREATORS", ["everyone", "admins"])
ACCOUNT_INVITERS = choice("ACCOUNT_INVITERS", ["everyone", "admins"])

FORM_RENDERER = "django.forms.renderers.TemplatesSetting"
# A wheel holds the templates and the manual inside the package; a checkout, beside it.
_SHIPPED = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
MANUAL = _SHIPPED / "docs"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_SHIPPED / "templates"],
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

LOGGING = logging_config(text("LOG_LEVEL"), text("LOG_FORMAT"))
