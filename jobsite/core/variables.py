"""Every environment variable that sets Jobsite up, with its default and meaning. `make docs` reads it."""

import os
from typing import NamedTuple

from django.core.exceptions import ImproperlyConfigured

PREFIX = "JOBSITE_"
# The short time suits Ctrl-C on `up`, but not a service that is being restarted.
DRAIN_SECONDS = {"up": 3, "web": 30, "worker": 600}


class Variable(NamedTuple):
    name: str
    default: str | int
    meaning: str
    # The default in words, where it is worked out at start.
    described: str = ""
    prefix: str = PREFIX


SECTIONS = {
    "State": [
        Variable(
            "HOME",
            "",
            "The folder that holds [all state](../operations/install.md#the-home)",
            "`~/.local/share/jobsite`; for root, `/var/lib/jobsite`",
        ),
        Variable("DATA", "", "The folder for datasets, files and logs. Machines must share it", "`data` in the home"),
        Variable(
            "PROGRAMS",
            "",
            "The folder for a PostgreSQL or [Java](spark.md#java) that Jobsite fetches",
            "`~/.cache/jobsite`; for root, `/var/cache/jobsite`",
        ),
        Variable(
            "DATABASE_URL",
            "",
            "A server of your own, as `postgresql://user:password@host/name`. Percent-encode the password",
            "A private PostgreSQL",
            prefix="",
        ),
        Variable(
            "SECRET_KEY",
            "",
            "Encrypts secrets, and signs sessions and queued work. Machines must share it",
            "Random, kept in the home",
        ),
        Variable(
            "OLD_SECRET_KEYS",
            "",
            "Earlier keys, while the key is [rotated](../operations/backup.md#rotating-the-secret-key)",
        ),
        Variable("ADMIN_PASSWORD", "", "The password of `admin`. Only the first start reads it", "Random, and printed"),
    ],
    "Address and mail": [
        Variable(
            "URL",
            "http://127.0.0.1:8000",
            "The address at which people reach the site, without a path. Links in alerts use it. "
            "With `https`, cookies travel over TLS only",
            "From `--host` and `--port`",
        ),
        Variable(
            "ALLOWED_HOSTS",
            "",
            "Names that the site answers to, besides loopback and the one in `JOBSITE_URL`",
            "None; any, with `--host 0.0.0.0` and no `JOBSITE_URL`",
        ),
        Variable(
            "PROXIES", 0, "How many [proxies](../operations/security.md#behind-a-tls-proxy) add to `X-Forwarded-For`"
        ),
        Variable("SMTP_URL", "", "The site's [mail server](../how-to/alerts.md#email)"),
        Variable(
            "SMTP_TLS",
            "verify",
            "Its [encryption](../how-to/alerts.md#email): `verify`, `unverified` or `if_offered`",
        ),
        Variable("MAIL_FROM", "jobsite@localhost", "The sender of its mail"),
    ],
    "Single sign-on": [
        Variable(
            "OIDC_ISSUER",
            "",
            "The [provider's](../operations/sign-in.md#single-sign-on) address: `https`, except on loopback",
        ),
        Variable("OIDC_CLIENT_ID", "", "The id under which Jobsite is registered there"),
        Variable("OIDC_CLIENT_SECRET", "", "That registration's secret"),
        Variable("OIDC_NAME", "single sign-on", 'The button says "Continue with" and this'),
        Variable("OIDC_ALLOWED_GROUPS", "", "Their members get an account at their first login"),
        Variable("OIDC_ALLOWED_DOMAINS", "", "So does anyone with a verified address at one of these"),
        Variable(
            "OIDC_DOMAIN_CLAIM",
            "",
            "A claim that must name the [domain](../operations/sign-in.md#providers) for an address to count",
            "`hd` with Google, else none",
        ),
        Variable("OIDC_ADMIN_GROUP", "", "Its members get an account and are site admins"),
        Variable("OIDC_GROUPS_CLAIM", "groups", "The claim that lists groups, or a path such as `realm_access.roles`"),
        Variable("OIDC_EXTRA_SCOPES", "", "Scopes besides `openid`, `profile` and `email`. Some need `groups`"),
    ],
    "Who gets in": [
        Variable(
            "PASSWORD_LOGIN",
            "everyone",
            "Who may [log in with a password](../operations/sign-in.md#who-gets-in): `everyone`, `admins` or `nobody`",
        ),
        Variable(
            "PROJECT_CREATORS",
            "admins",
            "Who may create projects: `admins` and those to whom they give that right, or `everyone`",
        ),
        Variable("ACCOUNT_INVITERS", "admins", "Likewise, whose invitations may make a new account"),
    ],
    "Running jobs": [
        Variable("WORKER_MEMORY_MB", "", "What a machine's runs and spares may claim together", "The machine's memory"),
        Variable("LEASE_SECONDS", 30, "How long a worker may be silent before its run is given up as lost"),
        Variable("STOP_GRACE_SECONDS", 10, "The time between SIGTERM and SIGKILL when a run is stopped"),
        Variable(
            "DRAIN_SECONDS",
            DRAIN_SECONDS["up"],
            "How long runs and requests may go on once Jobsite is told to stop",
            ", ".join(f"{seconds} for `{command}`" for command, seconds in DRAIN_SECONDS.items()),
        ),
        Variable(
            "ENGINE_IDLE_SECONDS",
            900,
            "How long an unused engine or [spare](spark.md#spares), or what an idle slot has loaded, stays",
        ),
        Variable("FILE_POLL_SECONDS", 10, "Time between two listings of a folder or bucket that a schedule watches"),
        Variable("LOCAL_GIT_FOLDERS", "", "Folders on the workers from which jobs may clone Git repositories"),
    ],
    "Limits": [
        Variable("MAX_UPLOAD_MB", 10_240, "The size of one project file, or of a file uploaded to a Logstore"),
        Variable(
            "SILENCE_SECONDS",
            60,
            "How long a request or download may [stand still](../operations/security.md#slow-clients). 0 is for ever",
        ),
        Variable("MAX_LOG_MB", 1024, "The size of one attempt's log"),
        Variable("MAX_FAILED_EVENTS_MB", 1024, "The failed events of one data transformation job, compressed"),
        Variable("MAX_WAITING_TICKS", 10, "Ticks of one job that may wait. Further ones are recorded as skipped"),
        Variable("MAX_CAUGHT_UP_TICKS", 1000, "Missed ticks of one job that are run after an outage"),
        Variable("MAX_BACKFILL_RUNS", 10_000, "Runs in one backfill"),
        Variable("MAX_QUEUED_RUNS", 20_000, "Runs of one job that may wait, and again as many in its backfills"),
        Variable("DISK_RESERVE_MB", 1024, "Free space below which [new data is refused](limits.md#a-full-disk)"),
    ],
    "Retention": [
        Variable(
            "KEEP_RUNS_DAYS", 400, "How long [finished runs](../operations/retention.md#runs) and builds are kept"
        ),
        Variable("KEEP_LOGS_DAYS", 90, "How long their logs are kept"),
        Variable(
            "KEEP_TRANSACTIONS_DAYS",
            30,
            "How long a dataset's [replaced data](../operations/retention.md#datasets) is kept",
        ),
        Variable("KEEP_DELIVERIES_DAYS", 90, "How long the record of a sent alert is kept"),
        Variable("KEEP_FAILED_EVENTS_DAYS", 30, "How long failed log events outlast their source's retention"),
        Variable("KEEP_AUDIT_DAYS", 0, "How long audit entries are kept"),
        Variable("KEEP_CACHE_DAYS", 45, "How long an unused environment or clone is kept; enough for monthly jobs"),
        Variable("SWEEP_INTERVAL_SECONDS", 3600, "Time between two rounds. With 0, only the command starts one"),
        Variable("SWEEP_GRACE_SECONDS", 3600, "How long a file stays after nothing names it any more"),
    ],
    "Monitoring": [
        Variable(
            "LOG_LEVEL",
            "WARNING",
            "What Jobsite [logs](../operations/monitoring.md#logs): DEBUG, INFO, WARNING or ERROR",
        ),
        Variable("LOG_FORMAT", "text", "`json` writes one object a line"),
        Variable(
            "HEARTBEAT_URL",
            "",
            "An address that each live clock [calls](../operations/monitoring.md#the-heartbeat-url)",
        ),
        Variable("HEARTBEAT_SECONDS", 60, "Time between two of those calls"),
    ],
    "Client commands": [
        Variable(
            "TOKEN", "", "The API token with which `export`, `apply`, `run` and `build` call the site at `JOBSITE_URL`"
        ),
    ],
}
_DEFAULTS = {variable.name: variable.default for section in SECTIONS.values() for variable in section}


def text(name: str) -> str:
    default = _DEFAULTS[name]
    return os.environ.get(PREFIX + name) or str(default)


def items(name: str) -> list[str]:
    return [item.strip() for item in text(name).split(",") if item.strip()]


def number(name: str, worked_out: int | None = None) -> int:
    value = text(name) or str(worked_out)
    if not value.isdecimal():
        raise ImproperlyConfigured(f"{PREFIX}{name} must be a whole number, not {value!r}.")
    return int(value)


def choice(name: str, allowed: list[str], worked_out: str = "") -> str:
    value = text(name) or worked_out
    if value not in allowed:
        raise ImproperlyConfigured(f"{PREFIX}{name} must be `{'` or `'.join(allowed)}`, not {value!r}.")
    return value


def use_drain_time_of(command: str) -> None:
    """Before the settings are read."""
    name = f"{PREFIX}DRAIN_SECONDS"
    os.environ[name] = os.environ.get(name) or str(DRAIN_SECONDS[command])
