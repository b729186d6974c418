import pytest


@pytest.fixture
def printing(desk):
    """`printing(b"…")` gives the running attempt of a job that has printed those bytes."""

    def begin(output=b""):
        attempt = desk.claim(desk.start(desk.save("load")))
        attempt.log_path.parent.mkdir(parents=True, exist_ok=True)
        attempt.log_path.write_bytes(output)
        paths.append(attempt.log_path)
        return attempt

    paths = []
    yield begin
    for path in paths:
        path.unlink()
