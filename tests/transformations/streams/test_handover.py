from tests.transformations.streams.support import JOB, alerts, document, ids_in, post, work


def test_a_stream_alerts_when_its_author_leaves_and_goes_on_once_handed_over(
    api, author, site_admin, vault_grant, channel
):
    admin = api(site_admin)
    author.put(JOB, document(to="audit/vault"))
    author.put(f"{JOB}-local", document())
    [listed] = admin.get("/users/editor/reliances").json()["items"]
    assert (listed["name"], listed["reason"]) == ("split", "It uses the editor role on the Logstore `audit/vault`.")

    admin.put("/users/editor", {"active": False})
    post([1])
    work()
    assert (ids_in("vault"), ids_in(), [event for event, _ in alerts()]) == ([], [1], ["failed"])
    assert "has the rights of `editor` (deactivated), who does not have the editor role on" in alerts()[0][1]

    assert admin.put("/users/editor", {"hand_to": "owner", "give_roles": True}).status_code == 200
    admin.post(f"{JOB}/start")
    work()
    assert ids_in("vault") == [1]
