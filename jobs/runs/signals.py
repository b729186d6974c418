from django.dispatch import Signal

# Sent with `runs`, inside the transaction that gives them their final status and with their jobs' rows locked.
runs_ended = Signal()
