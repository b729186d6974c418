from django.contrib.sessions.models import Session
from django.db.models import QuerySet

from jobsite.core.access.models import ApiToken
from jobsite.core.accounts.models import Invitation, Throttle
from jobsite.core.retention import Sweep

# For so long it is listed as expired, which tells its owner why it no longer works.
EXPIRED_DAYS = 90


def ended_sessions(sweep: Sweep) -> QuerySet[Session]:
    return Session.objects.filter(expire_date__lt=sweep.now)


def ended_throttles(sweep: Sweep) -> QuerySet[Throttle]:
    return Throttle.objects.filter(ends_at__lt=sweep.now)


def old_invitations(sweep: Sweep) -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__lt=sweep.before(EXPIRED_DAYS))


def old_tokens(sweep: Sweep) -> QuerySet[ApiToken]:
    return ApiToken.objects.filter(expires_at__lt=sweep.before(EXPIRED_DAYS))
