"""Sites that a test does not simply start: one to restore into, one on hold, and its database."""

import re
from contextlib import contextmanager

import psycopg

from jobsite.core.home import Home
from jobsite.core.launcher import remove_tree
from jobsite.site.startup.postgres import Postgres
from tests.jobs_on_site import LiveProject
from tests.running_site import Site


@contextmanager
def unstarted_site(**options):
    site = Site(fresh=True, **options)
    try:
        yield site
    finally:
        site.stop()
        remove_tree(site.folder)


class ExistingProject(LiveProject):
    def __init__(self, site, name):
        self.site, self.name, self.path = site, name, f"/projects/{name}"


def succeed(site, *arguments, **options):
    done = site.command(*map(str, arguments), **options)
    assert done.returncode == 0, done.stderr
    return done


def refusal(site, *arguments, **options):
    done = site.command(*map(str, arguments), **options)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    return done.stderr


def start_on_hold(site):
    """It has no worker, so it never becomes healthy."""
    seen = len(site.output)
    site.process = site.start_part("up", "--port", "0")

    def port():
        assert site.process.poll() is None, site.output
        return re.search(r"running at \S+:(\d+)", site.output[seen:])

    site.port = int(site.wait_for(port)[1])


def connect(site):
    return psycopg.connect((site.home / "database_url").read_text().strip(), autocommit=True)


@contextmanager
def database_of(site, major=None):
    """Of a site that is not running."""
    site.home.mkdir(mode=0o700, exist_ok=True)
    postgres = Postgres(Home(site.home), {"fsync": "off"}, major)
    try:
        postgres.start()
        postgres.wait_until_ready()
        with connect(site) as database:
            yield database
    finally:
        postgres.stop()


def content_of(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}
