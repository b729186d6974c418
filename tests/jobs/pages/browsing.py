"""Reading and sending a page's form as a browser would."""

import re
from collections import defaultdict
from html.parser import HTMLParser

JOBS = "/projects/sales/jobs"


class _Fields(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values = defaultdict(list)
        self.select = self.textarea = None
        self.in_template = False

    def handle_starttag(self, tag, pairs):
        attrs = {key: value or "" for key, value in pairs}
        self.in_template |= tag == "template"
        if self.in_template or "disabled" in attrs:
            return
        if tag == "select":
            self.select, self.options = attrs, []
        elif tag == "option" and self.select:
            self.options.append(attrs)
        elif tag == "textarea":
            self.textarea = attrs["name"]
        elif tag == "input" and attrs.get("type") in ("checkbox", "radio"):
            self.values[attrs["name"]] += [attrs.get("value", "on")] * ("checked" in attrs)
        elif tag == "input":
            self.values[attrs["name"]].append(attrs.get("value", "").replace("\n", ""))

    def handle_data(self, text):
        if self.textarea:
            self.values[self.textarea].append(text.removeprefix("\n"))
        self.textarea = None

    def handle_endtag(self, tag):
        self.in_template &= tag != "template"
        if tag == "select" and self.select:
            chosen = [option for option in self.options if "selected" in option]
            chosen = chosen if "multiple" in self.select else chosen[-1:] or self.options[:1]
            self.values[self.select["name"]] += [option["value"] for option in chosen]
            self.select = None


def fields_of(response):
    assert response.status_code == 200
    parser = _Fields()
    parser.feed(re.sub(r"\r\n?", "\n", response.text))
    # The search box of every page belongs to no form.
    parser.values.pop("find", None)
    return {name: [value.replace("\n", "\r\n") for value in values] for name, values in parser.values.items()}


def submit(client, url, changes=None, **options):
    return client.post(url, fields_of(client.get(url)) | (changes or {}), **options)


def errors_of(response):
    return {name: " ".join(errors) for name, errors in response.context["form"].errors.items()}


def agreed(conflict):
    """The form of a conflict, with "Replace theirs with mine" ticked."""
    return fields_of(conflict) | {"replace": re.findall(r'name="replace" value="(\w+)"', conflict.text)}
