"""YAML as people type it, and as exports write it."""

import json

import pytest
import yaml
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jobs.definitions.models import Job
from jobsite.site.as_code.batch import Options
from jobsite.site.as_code.export import export_project
from jobsite.site.as_code.one_change import apply
from jobsite.site.as_code.yaml_text import as_text
from jobsite.site.client.sources import Sources
from jobsite.site.client.yaml_lines import read_documents

TRICKY = [
    "on",
    "no",
    "~",
    "null",
    "1e3",
    "-0",
    "06:30",
    "2026-01-01",
    "<<",
    "=",
    "---",
    "...",
    "# x",
    ": ",
    "- ",
    "é😀",
]
SPACES = ["\n", "\n", "\n", " ", "  ", "\t", "\r\n", "\x85", "\u2028", "\ufeff", "\xa0"]
letters = st.characters(min_codepoint=1, exclude_categories=["Cs"])
texts = st.lists(st.sampled_from(TRICKY + SPACES) | letters, max_size=6).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)


def read(content):
    problems = []
    documents = read_documents(content.encode() if isinstance(content, str) else content, problems)
    return [(problem.line, str(problem)) for problem in problems] or [document.value for document in documents]


def test_only_what_json_would_read_as_a_number_or_a_word_is_one():
    as_text = ["on", "no", "Yes", "06:30", "01220", "0x1F", "1_000", "2026-01-01", "2026-01-01 06:30:00", ".inf", "+1"]
    assert read("".join(f"- {text}\n" for text in as_text)) == [as_text]
    assert read("[1, -2.5, 1e3, true, False, null, ~, '1', !!str 2]") == [
        [1, -2.5, 1e3, True, False, None, None, "1", "2"]
    ]
    assert read("{on: 1, 2026: 2, null: 3}") == [{"on": 1, "2026": 2, "null": 3}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_windows_files_and_empty_documents_are_read(encoding):
    assert read("---\r\n# nothing\r\n---\r\ncode: |\r\n  é\r\n  b\r\n---\r\n".encode(encoding)) == [{"code": "é\nb\n"}]


def test_a_key_of_its_own_wins_over_merged_ones():
    merged = read("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}")[0]["c"]
    assert merged == {"x": 3, "y": 1, "z": 2}


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(20))


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("a: 1\nb: 2\na: 3", 3, "given twice, first on line 1"),
        ("a:\n\tb: 1", 2, "Indent with spaces"),
        ("a: 1\ncron: */5 * * * *", 2, "Quote a value"),
        ("a: 1\nb: 'open\nc: 2", 3, "from line 2"),
        ("a: 1\nb: *nowhere", 2, "No anchor"),
        ("a: &a [*a]", 1, "No anchor"),
        ("a: {<<: 1}", 1, "takes a mapping"),
        ("a: {{ name }}", 1, "plain text"),
        ("a: !Ref b", 1, "tag `!Ref`"),
        ('a: "\\0"', 1, "NUL"),
        ("a: 12e4567", 1, "too large"),
        (b"a: 1\nb: caf\xe9 au lait", 2, "UTF-8"),
        (BOMB, 7, "aliases written out"),
        ("[" * 100_000, 1, "nest"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99)), 51, "nested"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mistake_is_reported_with_its_line(content, line, words):
    [(found_line, message)] = read(content)
    assert found_line == line
    assert words in message


def test_a_folders_files_are_joined_and_their_clashes_reported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EMPTY", "")
    for name, text in {
        "a.yaml": "project: sales\nx-base: {}\njobs:\n  load:\n    code: echo ${env:HOME}",
        "more/b.yml": "project: other\njobs:\n  load:\n  next:\nsecrets:\n  A:\n    value: ${env:EMPTY}",
        ".github/ci.yaml": "on: push",
        "notes.txt": "[",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    sources = Sources([".", "a.yaml"])
    assert sources.body["jobs"] == {"load": {"code": "echo ${env:HOME}"}, "next": {}}
    assert list(map(str, sources.problems)) == [
        "more/b.yml:1: Other files are for the project `sales`. Apply one project at a time.",
        "more/b.yml:3: `jobs.load` is given twice, first at a.yaml:4.",
        "more/b.yml:7: The environment variable `EMPTY` is not set.",
    ]


def test_code_with_tabs_and_trailing_spaces_stays_a_block():
    assert as_text({"code": "if x:  \n\tgo()\n"}) == "code: |\n  if x:  \n  \tgo()\n"


@pytest.mark.long
@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.dictionaries(texts, values, min_size=1, max_size=3))
def test_what_is_written_reads_back_here_and_in_other_programs(document):
    text = as_text(document) + "---\n" + as_text(document)
    assert json.dumps(read(text)) == json.dumps(list(yaml.safe_load_all(text))) == json.dumps([document] * 2)


jobs = st.fixed_dictionaries(
    {"type": st.just("script"), "code": st.tuples(texts, texts).map("x".join)},
    optional={
        "description": texts,
        "active": st.booleans(),
        "draft": st.booleans(),
        "params": st.dictionaries(st.sampled_from(["on", "b", "aa", "null"]), values, max_size=3),
        "timeout_seconds": st.floats(0.001, 1000),
        "resources": st.fixed_dictionaries(
            {"preset": st.sampled_from(["low", "high"])}, optional={"driver": st.just({"cores": 1, "memory_mb": 1024})}
        ),
    },
)


@pytest.mark.long
@settings(derandomize=True, deadline=None, max_examples=12, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(st.sampled_from(["no", "007", "1e3", "null"]), jobs, min_size=1, max_size=2))
def test_a_project_comes_back_from_its_export(owner, tmp_path, documents):
    owner.creates_projects = True
    owner.save()
    with transaction.atomic():
        apply(owner, "first", {"jobs": documents}, Options())
        assert apply(owner, "first", {"jobs": documents}, Options()).changes == []
        exported = export_project(owner, "first")
        (tmp_path / "first.yaml").write_bytes(exported.encode())
        apply(owner, "second", Sources([str(tmp_path)]).body, Options())
        assert export_project(owner, "second") == exported.replace("name: first", "name: second")
        for name, document in documents.items():
            first, second = Job.objects.filter(name=name)
            assert (first.settings_json, first.active) == (second.settings_json, second.active)
            assert first.head().workflow_json == second.head().workflow_json
            assert second.head().workflow.code == document["code"]
        transaction.set_rollback(True)
