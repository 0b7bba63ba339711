rule_files: [../../../docs/recipes/prometheus/alerts.yml]
tests:
  - name: a full node alerts once, however many users report it
    interval: 1m
    input_series:
      - { series: 'shmwarden_shm_size_bytes{instance="full",uid="1"}', values: 1000x30 }
      - { series: 'shmwarden_shm_free_bytes{instance="full",uid="1"}', values: 50x30 }
      - { series: 'shmwarden_shm_size_bytes{instance="full",uid="2"}', values: 1000x30 }
      - { series: 'shmwarden_shm_free_bytes{instance="full",uid="2"}', values: 50x30 }
      - { series: 'shmwarden_shm_size_bytes{instance="roomy",uid="1"}', values: 1000x30 }
      - { series: 'shmwarden_shm_free_bytes{instance="roomy",uid="1"}', values: 100x30 }
    alert_rule_test:
      - { alertname: SharedMemoryAlmostFull, eval_time: 4m, exp_alerts: [] }
      - alertname: SharedMemoryAlmostFull
        eval_time: 6m
        exp_alerts:
          - exp_labels: { instance: full, severity: warning }
            exp_annotations:
              summary: /dev/shm on full has 5% free
              action: Run `shmwarden du` there.

  - name: only orphans that last alert
    interval: 1m
    input_series:
      - series: shmwarden_resource_bytes{instance="a",kind="shm",state="orphaned",uid="1"}
        values: 1048576x30
      - series: shmwarden_resource_bytes{instance="a",kind="shm",state="orphaned",uid="2"}
        values: 1048576x10 0x20
      - series: shmwarden_resource_bytes{instance="a",kind="shm",state="owned",uid="2"}
        values: 1048576x30
    alert_rule_test:
      - { alertname: SharedMemoryHeldByOrphans, eval_time: 10m, exp_alerts: [] }
      - alertname: SharedMemoryHeldByOrphans
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: a, uid: "1", severity: warning }
            exp_annotations:
              summary: Orphans of uid 1 hold 1MiB on a
              action: As that user, run `shmwarden du`, then `shmwarden reap JOB`.
