# Each web server reports on the whole site, so these take the `max` or `min` over all that are scraped.
groups:
  - name: jobsite
    rules:
      - alert: JobsiteDown
        expr: max(up{job="jobsite"}) == 0
        for: 2m
        annotations:
          summary: No web server answers, or the database is away.
      - alert: JobsiteHasNoClock
        expr: max(jobsite_clocks{state="live"}) == 0
        for: 1m
        annotations:
          summary: No clock is working, so nothing starts on schedule.
      - alert: JobsitePoolHasNoWorker
        expr: max by (pool) (jobsite_workers{state="live"}) == 0 and max by (pool) (jobsite_pool_in_use) == 1
        for: 5m
        annotations:
          summary: The node pool {{ $labels.pool }} has no worker.
      - alert: JobsiteQueueIsSlow
        expr: max by (queue) (jobsite_queue_oldest_seconds{queue!~".*:background"}) > 900
        annotations:
          summary: A task has waited over 15 minutes in {{ $labels.queue }}.
      - alert: JobsiteDiskNearlyFull
        expr: min by (disk) (jobsite_disk_free_bytes / jobsite_disk_reserve_bytes) < 2
        for: 5m
        annotations:
          summary: The {{ $labels.disk }} disk is nearly full.
      - alert: JobsiteAlertsFail
        expr: max(jobsite_deliveries_failed_recently) > 0
        annotations:
          summary: An alert could not be delivered in the last 24 hours.
      - alert: JobsiteBackupIsOld
        expr: time() - max(jobsite_last_backup_timestamp_seconds) > 26 * 3600
        annotations:
          summary: There has been no backup for over a day.
