"""Rules to start from. Each gives every event to exactly one result set, also one that it cannot parse."""

EXAMPLES = {
    "nginx or Apache access log": r""".let lines = *
  | parse-regexp content, '^(\S+) \S+ \S+ \[([^\]]+)\] "(.*?)" (\d{3}) (\S+)' as ip, time, request, status, bytes
  | parse-regexp request, '^(\S+) ([^ ?]+)' as method, path
  | extend __time__ = cast(to_unixtime(parse_datetime(time, 'dd/MMM/yyyy:HH:mm:ss Z')) as bigint)
  | project-away time, request
  | extend is_error = coalesce(status >= '500', false);
.let errors = $lines | where is_error | project-away is_error;
.let rest = $lines | where not is_error | project-away is_error;
$errors;
$rest;
""",
    "JSON in each line": "* | parse-json content\n",
}
