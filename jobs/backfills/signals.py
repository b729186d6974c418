from django.dispatch import Signal

# Sent for a backfill with downstream jobs, with `user`, `job`, `document` and `triggered`, the ids of the jobs that
# Trigger By reaches. A receiver answers with those of the further jobs that it repairs, and does so given a `backfill`.
repairs_wanted = Signal()
