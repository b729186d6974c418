from jobsite.core.launcher import Launcher, LaunchError


def test_a_launcher_that_fails_gives_an_answer_that_says_to_try_again(api, site_admin, project, monkeypatch):
    def fail(*_):
        raise LaunchError("The launcher could not start: out of processes")

    monkeypatch.setattr(Launcher, "call", fail)
    stages = [{"name": "one", "type": "sql", "config": {"query": "select 1"}}]
    reply = api(site_admin).post("/projects/sales/pipelines/validate", {"stages": stages})
    assert (reply.status_code, reply["Retry-After"]) == (503, "2")
    assert "could not start a process" in reply.json()["errors"][0]["message"]
