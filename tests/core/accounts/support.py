import re
from urllib.parse import urlsplit

PASSWORD = "long enough"
NEW_PASSWORD = {"password": "a new password", "repeated": "a new password"}


def path_of(link):
    return urlsplit(link).path


def link_in(mail):
    return re.search(r"\S+/login/\S+", mail.message.get_content())[0]
