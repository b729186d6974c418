from datetime import UTC, datetime, timedelta

from jobsite.core.environments import cache


def test_a_removed_mirror_leaves_its_hosts_key_behind(tmp_path):
    entry = tmp_path / "project/git/key"
    (entry / "mirror").mkdir(parents=True)
    (entry / "known_hosts").write_text("the key")
    assert cache.remove(entry, datetime.now(UTC) + timedelta(days=1))
    assert [(path.name, path.read_text()) for path in entry.parent.glob("*/*")] == [("known_hosts", "the key")]
