# Prometheus alert rules. They expect each replica to be scraped with job="planwright".
groups:
  - name: planwright
    rules:
      - alert: PlanwrightNoLeader
        expr: absent(planwright_leader{job="planwright"} == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica leads, so no plan runs. Check the pods in planwright-system.

      - alert: PlanwrightAdmissionFailing
        expr: |
          sum(rate(planwright_admission_duration_seconds_count{job="planwright", outcome="error"}[5m]))
            / sum(rate(planwright_admission_duration_seconds_count{job="planwright"}[5m])) > 0.05
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: The webhook cannot decide on edits of Instances. Its log says why.

      - alert: PlanwrightPlanFailed
        expr: sum by (plan) (increase(planwright_runs_total{job="planwright", outcome=~"failed|timed_out"}[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: A run of plan {{ $labels.plan }} failed. Look for FATAL_ERROR in kubectl get instances -A.

      - alert: PlanwrightInstancesNotReady
        expr: sum(planwright_instances{job="planwright", ready!="True"}) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Some Instances have not been Ready for an hour. See kubectl get instances -A.

      - alert: PlanwrightDriftNotRepaired
        expr: sum(increase(planwright_drift_total{job="planwright", action=~"contested|failed"}[15m])) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Repairs keep failing or being undone. The Drifted condition names the object.

      - alert: PlanwrightSyncsFailing
        expr: |
          sum by (name) (rate(planwright_syncs_total{job="planwright", result=~"error|panic"}[5m]))
            / sum by (name) (rate(planwright_syncs_total{job="planwright"}[5m])) > 0.25
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Many syncs of the {{ $labels.name }} controller fail. The leader's log says why.

      - alert: PlanwrightQueueBacklog
        expr: max by (name) (workqueue_depth{job="planwright"}) > 100
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The {{ $labels.name }} controller is falling behind. Check API latency, then raise --workers.

      - alert: PlanwrightWorkerStuck
        expr: max by (name) (workqueue_longest_running_processor_seconds{job="planwright"}) > 600
        labels:
          severity: warning
        annotations:
          summary: One sync of the {{ $labels.name }} controller has run for over ten minutes.

      - alert: PlanwrightAPIErrors
        expr: |
          sum(rate(rest_client_requests_total{job="planwright", code=~"5..|429|<error>"}[5m]))
            / sum(rate(rest_client_requests_total{job="planwright"}[5m])) > 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The API server fails or throttles over a tenth of the controller's requests.

      - alert: PlanwrightReplicationLagging
        expr: max by (source) (planwright_replication_lag_seconds{job="planwright"}) > 300
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Copies from {{ $labels.source }} are over five minutes behind. See kubectl get replicationsources.
