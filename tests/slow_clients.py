"""Clients that stall or crawl, on plain sockets, for the tests and the benchmarks."""

import socket
import threading
from contextlib import contextmanager, suppress

import psutil
import psycopg

from tests.jobs_on_site import LiveProject

# Far more than the kernel buffers for a connection.
FILE_BYTES = 12 * 2**20
ROWS = """
import os, pyarrow as pa, pyarrow.parquet as pq
def main(ctx):
    rows = pa.table({"text": [os.urandom(500).hex() for _ in range(%d)]})
    pq.write_table(rows, ctx.outputs["rows"] / "rows.parquet", row_group_size=%d)
"""
DOWNLOADS = ["file", "csv", "parquet"]
UPLOADS = ["upload", "chunked upload", "events", "document", "form", "refused upload", "headers"]


class Transfers:
    """A project with a large file, a large dataset and a Logstore, and the start of each kind of request to it."""

    def __init__(self, site, rows=12_000, group_rows=1000):
        self.site, self.live, self.rows = site, LiveProject(site), rows
        self.content = bytes(range(256)) * (FILE_BYTES // 256)
        site.api.put(f"{self.live.path}/files/large", content=self.content).raise_for_status()
        self.live.call("PUT", "/logstores/events", {})
        self.live.save("fill", ROWS % (rows, group_rows), outputs=[{"dataset": "rows"}])
        self.live.succeed("fill")

    def opening(self, kind):
        """An upload's can be carried on with any number of letters."""
        project, token = f"/api/v1{self.live.path}", f"Authorization: Bearer {self.site.token}\r\n"
        sized = "Content-Length: 1000000\r\n\r\n"
        line, rest = {
            "file": (f"GET {project}/files/large", f"{token}\r\n"),
            "csv": (f"GET {project}/datasets/rows/download?format=csv", f"{token}\r\n"),
            "parquet": (f"GET {project}/datasets/rows/download?format=parquet", f"{token}\r\n"),
            "upload": (f"PUT {project}/files/partial", token + sized),
            "chunked upload": (f"PUT {project}/files/partial", f"{token}Transfer-Encoding: chunked\r\n\r\nfffff\r\n"),
            "events": (f"POST {project}/logstores/events/events", f"{token}Content-Type: text/plain\r\n{sized}one\n"),
            "document": (f"PUT {project}", f'{token}{sized}{{"description": "'),
            "form": ("POST /login", "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 9000\r\n\r\n"),
            "refused upload": (f"PUT {project}/files/partial", sized),
            "headers": ("GET /healthz", "Unfinished: "),
        }[kind]
        return f"{line} HTTP/1.1\r\nHost: localhost\r\n{rest}".encode()

    def begin(self, kind):
        client = socket.socket()
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**15)
        client.settimeout(120)
        client.connect(("127.0.0.1", self.site.port))
        client.sendall(self.opening(kind))
        return client

    @contextmanager
    def held(self, kinds, crawling=0):
        """Gives their sockets, once each download has its status. The first `crawling` move a little now and then."""
        clients, done = [self.begin(kind) for kind in kinds], threading.Event()

        def crawl():
            while not done.wait(0.2):
                for kind, client in zip(kinds[:crawling], clients, strict=False):
                    with suppress(OSError):
                        client.recv(2**12) if kind in DOWNLOADS else client.send(b"a")

        crawler = threading.Thread(target=crawl)
        try:
            self.statuses = [status_of(each) for kind, each in zip(kinds, clients, strict=True) if kind in DOWNLOADS]
            crawler.start()
            yield clients
        finally:
            done.set()
            if crawler.ident:
                crawler.join()
            for client in clients:
                client.close()

    def still_served(self, clients):
        """Those whose other end the site has open. A client that reads nothing would not learn of its closing."""
        found = psutil.net_connections("tcp4")
        open_to = {
            each.raddr.port for each in found if each.laddr.port == self.site.port and each.status == "ESTABLISHED"
        }
        return [client for client in clients if client.getsockname()[1] in open_to]

    def ask_database(self, query):
        with psycopg.connect((self.site.home / "database_url").read_text().strip()) as database:
            return database.execute(query).fetchone()[0]

    def connections(self):
        return self.ask_database("SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'")


def status_of(client):
    return int(client.recv(12, socket.MSG_PEEK | socket.MSG_WAITALL)[9:])
