from django.dispatch import Signal

# Sent inside every transaction that appends events, with `shard`, whose row is locked and has its new `next_position`.
appended = Signal()
