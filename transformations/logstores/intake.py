"""Taking in a post. Its body is staged block by block as it arrives, and all of it commits or none.

This loads Arrow, so import it where it is used.
"""

import gzip
import hashlib
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import pyarrow as pa
from django.conf import settings
from django.db import transaction
from django.db.models.functions import Now
from django.http import UnreadablePostError

from jobsite.core.faults import Conflict, Invalid, TooLarge
from jobsite.core.web.display import exact_time
from transformations import spl
from transformations.logstores import appends
from transformations.logstores.models import Logstore, Receipt
from transformations.logstores.stack_traces import with_joined_lines

MB = 1 << 20
# After decompression. Lines are read in blocks; a JSON array or an OTLP message has to be read whole.
LARGEST_POST, LARGEST_DOCUMENT, LONGEST_LINE = 1024 * MB, 128 * MB, 16 * MB
BLOCK = 8 * MB
_PIECE = MB // 4
_large_body = threading.Lock()

Parser = Callable[[Iterable[bytes]], Iterator[pa.Table]]


class Body(Protocol):
    def read(self, size: int, /) -> bytes: ...


@dataclass(frozen=True)
class Post:
    body: Body
    parser: Parser
    limit: int
    length: int = 0
    encoding: str = ""
    idempotency_key: str = ""
    shard_key: str = ""
    is_file: bool = False
    # Refuse a file that was uploaded before.
    only_new: bool = False


def receive(logstore: Logstore, post: Post) -> int:
    """The number of events, once they are durable."""
    if post.length > post.limit:
        raise _too_large(post.limit)
    staged, digest = appends.Staged(logstore), hashlib.sha256()

    def pieces() -> Iterator[bytes]:
        for piece in at_most(post.limit, _decoded(post)):
            if post.idempotency_key or post.is_file:
                digest.update(piece)
            yield piece

    try:
        batches = post.parser(pieces())
        for batch in with_joined_lines(batches, logstore.first_line) if logstore.join_lines else batches:
            staged.add(batch)
    except BaseException as error:
        appends.discard(staged)
        if isinstance(error, Invalid):
            _drain(post)
        raise
    with appends.discarding_if_refused([staged]):
        if not _commit_once(staged, post, digest.hexdigest()[:32]):
            appends.discard(staged)
    return staged.event_count


@transaction.atomic
def _commit_once(staged: appends.Staged, post: Post, digest: str) -> bool:
    """False if an earlier post with its key has stored these events."""
    if key := post.idempotency_key:
        # A post with the same key that is committing just now makes this wait for its outcome.
        receipt, is_first = staged.logstore.receipts.get_or_create(key=key, defaults={"digest": digest})
        if receipt.digest != digest:
            raise Conflict(
                f"The Idempotency-Key `{key}` came with other events before.", hint="Give each post its own."
            )
        if not is_first:
            return False
    if post.is_file and staged.event_count:
        _note_file(staged.logstore, digest, post.only_new)
    number = zlib.crc32(post.shard_key.encode()) if post.shard_key else None
    appends.commit(staged, appends.pick_shard(staged.logstore, number))
    return True


def _note_file(logstore: Logstore, digest: str, only_new: bool) -> None:
    receipt, is_first = logstore.receipts.get_or_create(key=Receipt.OF_FILE + digest, defaults={"digest": digest})
    if is_first:
        return
    if only_new:
        raise Conflict(
            f"A file with the same content was uploaded to `{logstore.name}` at {exact_time(receipt.created_at)}.",
            "only_new",
            hint="Uploading it again would double its events.",
        )
    logstore.receipts.filter(pk=receipt.pk).update(created_at=Now())


def _decoded(post: Post) -> Iterator[bytes]:
    if post.encoding not in ("", "identity", "gzip"):
        raise Invalid(f"The Content-Encoding `{post.encoding[:80]}` is not supported.", hint="Use `gzip`, or none.")
    source = gzip.GzipFile(fileobj=post.body, mode="rb") if post.encoding == "gzip" else post.body  # type: ignore[call-overload]
    try:
        yield from iter(partial(source.read, _PIECE), b"")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Invalid(f"The body is not valid gzip: {error}.") from None
    except UnreadablePostError:
        raise Invalid("The post broke off, and none of it was stored.") from None


def _drain(post: Post) -> None:
    """A client that is still sending would see a broken connection instead of the reason."""
    with suppress(TooLarge, OSError):
        for _ in at_most(post.limit, iter(partial(post.body.read, _PIECE), b"")):
            pass


def at_most(limit: int, pieces: Iterable[bytes]) -> Iterator[bytes]:
    size = 0
    for piece in pieces:
        if (size := size + len(piece)) > limit:
            raise _too_large(limit)
        yield piece


def _too_large(limit: int) -> TooLarge:
    setting = ", or ask a site admin to raise `JOBSITE_MAX_UPLOAD_MB`" * (limit == settings.MAX_UPLOAD_BYTES)
    message = f"A post in this format may have at most {limit // MB:,} MB, after decompression."
    return TooLarge(message, hint=f"Send it in parts{setting}.")


def _blocks(pieces: Iterable[bytes]) -> Iterator[tuple[bytes, int]]:
    """Whole lines, with the number of the first."""
    held, line, open_line = bytearray(), 1, 0
    for piece in pieces:
        first_end = piece.find(b"\n")
        if open_line + (len(piece) if first_end < 0 else first_end) > LONGEST_LINE:
            number = line + held.count(b"\n")
            raise TooLarge(f"Line {number} is longer than {LONGEST_LINE // MB} MB.")
        open_line = open_line + len(piece) if first_end < 0 else len(piece) - piece.rfind(b"\n") - 1
        held += piece
        if (whole := len(held) - open_line) >= BLOCK:
            block, held = bytes(memoryview(held)[:whole]), held[whole:]
            yield block, line
            line += block.count(b"\n")
    if held:
        yield bytes(held), line


def json_lines(pieces: Iterable[bytes]) -> Iterator[pa.Table]:
    return (spl.from_json_lines(block, line) for block, line in _blocks(pieces))


def text_lines(pieces: Iterable[bytes]) -> Iterator[pa.Table]:
    return (spl.from_text_lines(block, line) for block, line in _blocks(pieces))


def json_document(pieces: Iterable[bytes]) -> Iterator[pa.Table]:
    data = b"".join(pieces)
    with taking_turns(data):
        batch = spl.from_json(data)
    yield batch


def taking_turns(data: bytes) -> AbstractContextManager[object]:
    """What is parsed whole takes many times its size, so a process parses one large body at a time."""
    return _large_body if len(data) > BLOCK else nullcontext()


def format_of(content_type: str, limit: int) -> tuple[Parser, int]:
    """The parser, and the limit that holds for it."""
    formats: dict[str, tuple[Parser, int]] = {
        "application/x-ndjson": (json_lines, limit),
        "application/jsonl": (json_lines, limit),
        "application/json": (json_document, min(limit, LARGEST_DOCUMENT)),
        "text/plain": (text_lines, limit),
    }
    if content_type not in formats:
        raise Invalid(
            f"Events cannot have the Content-Type `{content_type[:80] or 'none'}`.",
            hint="Send `application/x-ndjson`, `application/json` or `text/plain`.",
        )
    return formats[content_type]
