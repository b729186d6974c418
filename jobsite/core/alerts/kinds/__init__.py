"""The kinds of channel, one module each."""

from jobsite.core.alerts.kinds import apprise_url, email, slack, teams, webhook
from jobsite.core.alerts.kinds.base import Kind
from jobsite.core.alerts.models import Service

KINDS: dict[str, Kind] = {
    Service.EMAIL: email.KIND,
    Service.SLACK: slack.KIND,
    Service.TEAMS: teams.KIND,
    Service.WEBHOOK: webhook.KIND,
    Service.APPRISE: apprise_url.KIND,
}
