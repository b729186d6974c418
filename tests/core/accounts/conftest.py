import pytest

from jobsite.core.access.models import User
from tests.core.accounts.support import PASSWORD
from tests.receivers import MailReceiver


@pytest.fixture
def analyst(db):
    return User.objects.create_user("analyst", "analyst@example.com", PASSWORD)


@pytest.fixture
def mailbox(settings):
    with MailReceiver(unknown=["unknown@example.com"]) as receiver:
        settings.SMTP_URL, settings.SITE_URL = receiver.url, "https://jobs.example.com"
        yield receiver
