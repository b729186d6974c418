"""Compares the engines on other random cases than the recorded ones. It takes a seed, and how many of each kind."""

import json
import sys
import tempfile
from pathlib import Path

from tests.transformations.proof import nestings, record
from tests.transformations.proof.sail_side import Sail
from transformations.engines import EngineSettings, open_session


def main(seed, expressions=2000, queries=500):
    wanted = nestings.expressions(seed, expressions) + nestings.queries(seed, queries)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with open_session(EngineSettings(kind="spark", conf=record.CONF, driver_memory_mb=3072), folder) as spark:
            answers = json.loads(json.dumps(dict(record.ask(spark, wanted, folder / "spark"))))
        with open_session(EngineSettings(), folder) as session:
            sail = Sail(session, folder / "sail", singles=8)
            differences = list(sail.differences(wanted, answers))
    print(
        *differences, f"{len(differences)} of {len(wanted):,} differ; Sail gave up on {len(sail.given_up)}.", sep="\n"
    )
    sys.exit(bool(differences))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
