import subprocess
import sys

import pytest

from jobsite.core.launcher.linux import LINUX, die_with_parent
from tests.drill.site import CHECKOUT

pytestmark = [pytest.mark.long, pytest.mark.slowest]


@pytest.mark.skipif(not LINUX, reason="The drill finds its processes by adopting orphans.")
@pytest.mark.timeout(900)
def test_a_minute_of_faults_breaks_no_promise():
    command = [sys.executable, "-m", "tests.drill", "--seed", "4", "--minutes", "1"]
    assert subprocess.run(command, cwd=CHECKOUT, preexec_fn=die_with_parent).returncode == 0
