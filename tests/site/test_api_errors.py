from django.db import connection


def test_a_wrong_method_is_answered_in_the_shape_of_all_errors(client):
    reply = client.patch("/api/v1/projects/sales")
    assert (reply.status_code, "PUT" in reply["Allow"]) == (405, True)
    assert "method" in reply.json()["errors"][0]["message"]


def test_a_fault_in_jobsite_is_answered_in_the_shape_of_all_errors(logged_in, owner):
    client = logged_in(owner)
    client.raise_request_exception = False

    def break_runs(execute, statement, *rest):
        assert "runs_run" not in statement
        return execute(statement, *rest)

    with connection.execute_wrapper(break_runs):
        reply = client.get("/api/v1/runs/1")
    assert (reply.status_code, list(reply.json())) == (500, ["errors"])
