"""Mail to one person, through the site's mail server."""

from jobsite.core.alerts.kinds import email
from jobsite.core.alerts.kinds.base import SendError
from jobsite.core.faults import Invalid

TIMEOUT_SECONDS = 5


def send_mail(to: str, subject: str, text: str) -> str | None:
    """Gives the reason if it was not sent."""
    try:
        email.send_as_site(to, subject, text, TIMEOUT_SECONDS)
    except SendError as error:
        return error.reason
    except Invalid as error:
        return error.faults[0].message
    except OSError:
        return "The mail server could not be reached."
    return None
