"""Who may use each route. A new page or call needs a line here.

A page is listed by its URL name, for GET and POST alike; `POST:name` sets its POST apart. A call is listed as its
methods and path, in which `P` is the project and `*` a parameter.
"""

PASSWORD = "a long enough password"
PAST_QUERY = "5d0c1b52-6f4e-4a57-9c1d-0c2f6f1f7a11"
BUILD = {"build": {"type": "full", "targets": ["orders"]}}

# Each may use all that those before it may. A guest has a role on some other object of the project.
LEVELS = ["anyone", "user", "guest", "viewer", "operator", "editor", "owner", "admin"]

PAGES = {
    "anyone": "login login-link logout password-forgotten password-reset invitation health favicon",
    "user": """home account password admin-password tokens token-new token-revoke nodepools
        logged-in schedule-preview merge search manual all-schedules profile-file""",
    "guest": """project project-settings members secrets channels connections files datasets logstores transformations
        stream-range sql sql-answer sql-history queries queries-pinned
        jobs runs schedules builds lineage lineage-time lineage-alerts audit nodepool pool-runs""",
    "viewer": """rid resource-audit audit-entry
        channel channel-health channel-delivery connection
        dataset dataset-schema dataset-transactions dataset-sql dataset-jobs dataset-audit transaction-runs
        dataset-checks dataset-column dataset-periods dataset-calendar dataset-schedules backfill-build
        dataset-profile dataset-compare dataset-connect savedquery query-answer query-audit
        logstore logstore-send logstore-details logstore-audit stream stream-failed
        job job-settings job-history job-runs job-durations job-position job-backfills job-audit job-trial backfill
        job-state job-open-periods run run-log run-pipeline run-build run-fallout run-children run-chain
        schedule schedule-trigger schedule-plan schedule-versions schedule-audit build
        POST:members""",
    "operator": """stream-stop stream-start stream-restart stream-rerun stream-resend
        job-start job-run job-activate job-deactivate job-backfill job-backfill-plan backfill-cancel
        POST:dataset-checks run-retry run-approve run-reject run-catch-up dataset-repair dataset-repair-plan
        runs-cancel runs-rerun
        run-cancel run-again schedule-start schedule-pause schedule-resume build-cancel build-retry""",
    "editor": """file-delete table-new dataset-checks-edit dataset-edit dataset-rollback dataset-delete
        logstore-new logstore-upload logstore-edit logstore-delete stream-new stream-edit stream-delete
        stream-discard query-new POST:savedquery query-edit query-pin query-delete
        job-new POST:job POST:job-settings POST:job-position POST:job-state job-restore job-clone job-delete
        job-branch-new job-promote job-branch-delete
        schedule-restore schedule-delete lineage-save connection-test""",
    "owner": """POST:project-settings project-delete share share-invitations secret-new secret-edit secret-delete
        channel-new channel-edit channel-test channel-delete
        connection-new connection-edit connection-delete""",
    "admin": """users user-new user-edit user-delete user-reset-link user-tokens user-token-new user-token-revoke
        user-activate user-deactivate user-hand-over project-new
        groups group-new group-edit group-delete invitations site-invitations site-audit admin-login
        nodepool-new nodepool-edit nodepool-delete system metrics""",
}

CALLS = {
    "anyone": "GET /jobsite.schema.json",
    "user": """GET,PUT /me   PUT /me/password   GET,POST /tokens   GET,DELETE /tokens/*   GET /projects
        GET /invitations   POST /invitations/accept   GET /node-pools   GET /schedules
        GET /search   GET /cron   GET /stages   GET /spl/language   POST /spl/preview   POST /triggers/describe""",
    "guest": """GET P   GET P/overview   GET P/export   GET P/audit   GET P/audit/export   GET /node-pools/*
        GET P/secrets   GET P/channels   GET P/connections   GET P/files   GET P/datasets   GET P/logstores
        GET P/transformations   GET P/jobs   GET P/runs   GET P/schedules   GET P/builds   GET P/branches
        GET P/lineage   GET P/freshness   GET P/pipelines/choices   POST P/file-readers
        POST P/sql   POST P/sql/download   POST P/sql/cancel   GET P/sql/history   GET P/sql/tables   GET P/queries""",
    "viewer": """GET P/members   GET P/members/*   GET /resources/*/audit   GET /resources/*/audit/export
        GET P/secrets/*   GET P/connections/*   GET P/files/*
        GET P/channels/*   GET P/channels/*/deliveries   GET P/channels/*/deliveries/*
        GET P/datasets/*   GET P/datasets/*/rows   GET P/datasets/*/download   GET P/datasets/*/transactions
        GET P/datasets/*/checks   GET P/datasets/*/column   GET /runs/*/artifacts/*
        GET P/datasets/*/partitions   POST P/datasets/*/sql   GET P/datasets/*/profile   GET P/datasets/*/comparison
        GET P/queries/*
        GET P/logstores/*   GET P/logstores/*/events   POST P/logstores/*/search   POST P/logstores/*/histogram
        GET P/transformations/*/failed   GET P/transformations/*/rerun
        GET P/transformations/*   GET P/transformations/*/metrics   GET P/transformations/*/history
        GET P/jobs/*   GET P/jobs/*/versions   GET P/jobs/*/versions/*   GET P/jobs/*/runs   GET P/jobs/*/position
        GET P/jobs/*/schemas   GET P/jobs/*/backfills   GET /backfills/*
        GET P/jobs/*/state   GET P/jobs/*/open-periods   GET /runs/*/children   GET /runs/*/chain
        GET /runs/*   GET /runs/*/log   GET /runs/*/log/search
        GET P/schedules/*   GET P/schedules/*/plan   GET P/schedules/*/trigger   GET P/schedules/*/runs
        GET P/schedules/*/versions   GET P/schedules/*/versions/*   GET /builds/*   POST P/plan""",
    "operator": """POST P/transformations/*/stop   POST P/transformations/*/start
        POST P/transformations/*/restart   POST P/transformations/*/rerun   POST P/transformations/*/failed/resend
        POST P/jobs/*/runs   POST P/jobs/*/activate   POST P/jobs/*/deactivate   POST P/jobs/*/backfills
        POST /backfills/*/cancel   POST /runs/*/cancel   POST /runs/*/rerun
        GET,POST P/runs/cancel   GET,POST P/runs/rerun
        POST /runs/*/retry   POST /runs/*/approve   POST /runs/*/reject   POST P/datasets/*/checks
        POST P/schedules/*/runs   POST P/schedules/*/pause   POST P/schedules/*/resume
        POST P/builds   POST /builds/*/cancel   POST /builds/*/retry""",
    "editor": """POST P/apply   POST P/connections/*/test
        PUT,DELETE P/queries/*   PUT,DELETE P/files/*   PUT,DELETE P/datasets/*   POST P/datasets/*/rollback
        PUT,DELETE P/logstores/*   POST P/logstores/*/events   POST P/logstores/*/uploads   POST P/logstores/*/v1/logs
        PUT,DELETE P/transformations/*   DELETE P/transformations/*/failed
        PUT,DELETE P/jobs/*   POST P/jobs/*/clone   POST P/jobs/*/versions/*/restore   DELETE P/jobs/*/position
        DELETE P/jobs/*/state
        PUT,DELETE P/jobs/*/branches/*   POST P/jobs/*/branches/*/promote   POST P/pipelines/validate
        POST P/schedules   PUT,DELETE P/schedules/*   POST P/schedules/*/versions/*/restore""",
    "owner": """PUT,DELETE P   PUT,DELETE P/members/*
        GET /grants/*   GET,PUT,DELETE /grants/*/*   GET,PUT,DELETE /grants/*/groups/*
        POST /invitations   DELETE /invitations/*   PUT,DELETE P/secrets/*
        PUT,DELETE P/channels/*   POST P/channels/*/test   PUT,DELETE P/connections/*""",
    "admin": """GET /users   GET,PUT,DELETE /users/*   POST /users/*/reset-link   GET /users/*/reliances
        GET,POST /users/*/tokens   DELETE /users/*/tokens/*   GET /groups   GET,PUT,DELETE /groups/*
        PUT,DELETE /node-pools/*   GET /audit   GET /audit/export   GET /system""",
}

# An editor of the object alone is refused these, since they take a role in the project or on what the object names.
BEYOND_ONE_GRANT = {
    "channel-delivery": 404,
    "GET P/channels/*/deliveries/*": 404,
    "PUT P/transformations/*": 422,
    "PUT P/schedules/*": 422,
    "POST P/jobs/*/clone": 403,
    "dataset-repair": 403,
    "dataset-repair-plan": 403,
    "job-branch-delete": 403,
    "DELETE P/jobs/*/branches/*": 403,
}

# The statuses that the rule in `test_every_route.refusal` does not give.
REFUSALS = {
    "metrics": {"anyone": 401},
    "PUT /node-pools/*": {"user": 403},
    "PUT P/files/*": {"guest": 403},
    "DELETE /invitations/*": {"viewer": 404, "operator": 404, "editor": 404},
    # The body names what a guest cannot see.
    "POST /invitations": {"guest": 404},
    "POST P/plan": {"guest": 422},
    "POST P/builds": {"guest": 422},
}

# A valid body for each call that needs one. A PUT of what the project holds sends its document again.
BODIES = {
    "PUT /me": {"time_zone": "Asia/Tokyo"},
    "PUT /me/password": {"current_password": PASSWORD, "password": f"{PASSWORD} too"},
    "POST /tokens": {"name": "new"},
    "POST /users/*/tokens": {"name": "new"},
    "POST /invitations": {"email": "other@example.com", "rid": "{rid}", "role": "viewer"},
    "POST /invitations/accept": {"token": "{invitation}"},
    "PUT P/members/*": {"role": "operator"},
    "PUT /grants/*/*": {"role": "operator"},
    "PUT /grants/*/groups/*": {"role": "operator"},
    "POST /spl/preview": {"rule": "*", "events": [{"a": "1"}]},
    "POST /triggers/describe": {"cron": "@daily"},
    "POST P/datasets/*/rollback": {"transaction": 1},
    "POST P/datasets/*/sql": {"query": "select 1"},
    "POST P/sql": {"query": "select 1"},
    "POST P/sql/download": {"query": "select 1"},
    "POST P/sql/cancel": {"id": PAST_QUERY},
    "POST P/logstores/*/events": [{"a": "1"}],
    "POST P/jobs/*/clone": {"name": "copy"},
    "POST P/jobs/*/backfills": {"start": "2022-01-01T00:00Z", "end": "2023-06-01T00:00Z"},
    "POST P/runs/cancel": {"runs": [1]},
    "POST P/runs/rerun": {"runs": [1]},
    "POST P/file-readers": {"paths": ["a.csv"]},
    "POST P/pipelines/validate": {"stages": []},
    "POST P/schedules": BUILD | {"display_name": "Weekly"},
    "POST P/plan": BUILD,
    "POST P/builds": BUILD,
    "POST P/apply": {"datasets": {"applied": {}}},
}

QUERIES = {
    "GET /cron": "?cron=@daily",
    "GET /search": "?q=job",
    "GET P/datasets/*/column": "?column=id",
    "GET /runs/*/log/search": "?q=a",
    "GET P/pipelines/choices": "?kind=dataset",
}
