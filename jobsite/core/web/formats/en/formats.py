"""For the Django admin, and any other place that prints a time without `exact_time`."""

DATETIME_FORMAT = SHORT_DATETIME_FORMAT = "Y-m-d H:i:s T"
