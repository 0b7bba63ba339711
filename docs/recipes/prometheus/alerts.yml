# There is no alert on shmwarden_up: an idle tracker exits.
groups:
  - name: shmwarden
    rules:
      # Each user reports the same /dev/shm, so make one alert of them.
      - alert: SharedMemoryAlmostFull
        expr: min by (instance) (shmwarden_shm_free_bytes / shmwarden_shm_size_bytes) < 0.1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "/dev/shm on {{ $labels.instance }} has {{ $value | humanizePercentage }} free"
          action: "Run `shmwarden du` there."

      - alert: SharedMemoryHeldByOrphans
        expr: sum by (instance, uid) (shmwarden_resource_bytes{state="orphaned"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Orphans of uid {{ $labels.uid }} hold {{ $value | humanize1024 }}B on {{ $labels.instance }}"
          action: "As that user, run `shmwarden du`, then `shmwarden reap JOB`."
