import pytest


def test_parameters_are_data_in_variables(job):
    params = {"the-text": "$(echo run); `echo run` 'é\"", "list": [1, True, None]}
    code = 'echo "$JOBSITE_PARAM_THE_TEXT" $JOBSITE_PARAM_LIST $# $JOBSITE_LOGICAL_TIME'
    expected = f"{params['the-text']} [1, true, null] 0 2027-01-02T03:00:00+00:00"
    assert job(code, type="script", params=params).last_line == expected


def test_datasets_and_connections_have_variables(job, tmp_path):
    outcome = job(
        "echo $JOBSITE_INPUT_OTHER__RAW_ROWS $JOBSITE_OUTPUT_CLEAN $JOBSITE_CONNECTION_MY_STORE_PORT",
        type="script",
        inputs={"other/raw-rows": tmp_path / "raw"},
        outputs=["clean"],
        connections={"my-store": {"port": 5432}},
    )
    assert outcome.last_line == f"{tmp_path}/raw {outcome.folder}/outputs/clean 5432"


def test_a_script_typed_in_a_browser_runs(job):
    assert job("if true; then\r\n  echo yes\r\nfi\r\n", type="script").last_line == "yes"


def test_an_interpreter_may_have_arguments(job):
    assert job("false\necho went on", type="script", interpreter="bash -e").error == "Exited with code 1"


def test_python_as_an_interpreter_is_jobsites_own(job):
    assert job("import yaml; print(yaml.__name__)", type="script", interpreter="python").last_line == "yaml"


@pytest.mark.parametrize(
    ("interpreter", "error"), [("no-such-shell -x", "Install the interpreter"), ("bash 'open", "cannot be read")]
)
def test_a_bad_interpreter_is_explained(job, interpreter, error):
    assert error in job("true", type="script", interpreter=interpreter).error


@pytest.mark.parametrize("value", ["a\0b", "x" * 200_000], ids=["NUL", "long"])
def test_a_parameter_that_cannot_be_a_variable_is_named(job, value):
    assert job("true", type="script", params={"bad": value}).error.startswith("`JOBSITE_PARAM_BAD` cannot be")


def test_a_write_outside_the_jobs_folders_says_where_to_write(job):
    outcome = job("echo row > /usr/rows.csv", type="script")
    assert outcome.log.startswith("job: line 1: ")
    assert "give it a writable Server folder connection" in outcome.error
