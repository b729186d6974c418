from django.dispatch import Signal

# Sent with `runs`, inside the transaction that gives them their final status and with their jobs' rows locked.
runs_ended = Signal()

# Sent with `job` and `cause` before Trigger By starts a job. A receiver that answers True runs the job itself.
about_to_trigger = Signal()
