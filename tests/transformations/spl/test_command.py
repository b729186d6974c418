import subprocess
import sys
from pathlib import Path

import pytest

from transformations.spl import budget, command


@pytest.fixture
def run(tmp_path, capsys):
    def run(rule, text):
        (file := tmp_path / "events.jsonl").write_text(text)
        return command.print_results(rule, file), *capsys.readouterr()

    return run


def test_it_prints_json_lines(run):
    assert run("* | where a > '1'", '{"a": 1}\n{"a": 2}') == (0, '{"a":"2"}\n', "")


def test_rows_of_a_named_set_say_which(run):
    assert run(".let all = *; $all", '{"a": 1}\n')[1] == '{"a":"1","__result_set__":"all"}\n'


def test_row_errors_are_noted_and_do_not_fail_it(run):
    status, out, err = run("* | extend a = cast(a as int)", '{"a": "x"}\n')
    assert (status, out) == (0, "{}\n")
    assert "Rows with an error: 1" in err and "`x`" in err


def test_a_rule_error_fails_it(run):
    status, out, err = run("* | frob", "{}")
    assert (status, out) == (1, "") and "column 5, at `frob`" in err


def test_a_missing_file_is_named(tmp_path, capsys):
    assert command.print_results("*", tmp_path / "absent") == 1
    assert "absent" in capsys.readouterr().err


def test_a_bad_line_is_numbered_across_batches(run, monkeypatch):
    monkeypatch.setattr(command, "BATCH_BYTES", 20)
    status, _, err = run("*", '{"a": "long enough to span batches"}\n' * 7 + "oops\n")
    assert status == 1 and err.startswith("Line 8 ")


def test_a_batch_that_is_too_costly_is_done_in_parts(run, monkeypatch):
    monkeypatch.setattr(budget, "BASE_BYTES", budget.MB)
    status, out, _ = run("* | extend n = cardinality(sequence(1, 10000))", "{}\n" * 8)
    assert (status, out) == (0, '{"n":"10000"}\n' * 8)


def test_it_answers_a_line_of_standard_input_at_once_and_ends_quietly_when_its_reader_does():
    code = "import sys; from transformations.spl.command import main; sys.exit(main('* | parse-kv a', None))"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[3], bufsize=0, **pipes) as process:
        process.stdin.write(b'{"a": "b=1"}\n')
        assert process.stdout.readline() == b'{"a":"b=1","b":"1"}\n'
        process.stdout.close()
        process.stdin.write(b"{}\n")
        assert (process.stderr.read(), process.wait()) == (b"", command.PIPE_CLOSED)
