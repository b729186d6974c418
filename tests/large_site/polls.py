"""The polls that a page makes."""

import re
from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import urljoin


@dataclass(frozen=True)
class Poll:
    url: str
    target: str
    seconds: float

    @property
    def headers(self):
        return {"HX-Request": "true", "HX-Target": self.target}


def elements_of(text):
    """The tag and the attributes of each."""
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(text)
    return found


def polls_in(url, text):
    polls = []
    for _, given in elements_of(text):
        if every := re.search(r"every ([\d.]+)(m?)s", given.get("hx-trigger", "")):
            target = given["hx-target"][1:] if given.get("hx-target", "").startswith("#") else given.get("id", "")
            polls.append(Poll(urljoin(url, given["hx-get"]), target, float(every[1]) / (1000 if every[2] else 1)))
    return polls
