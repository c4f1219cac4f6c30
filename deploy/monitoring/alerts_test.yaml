# Each alert is quiet at one time and fires at another: promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - series: planwright_leader{job="planwright"}
        values: 1x9 0x20
    alert_rule_test:
      - {alertname: PlanwrightNoLeader, eval_time: 12m}
      - alertname: PlanwrightNoLeader
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica leads, so no plan runs. Check the pods in planwright-system.

  - interval: 1m
    input_series:
      - series: planwright_admission_duration_seconds_count{job="planwright", outcome="refused"}
        values: 0+10x40
      - series: planwright_admission_duration_seconds_count{job="planwright", outcome="error"}
        values: 0x19 1+5x20
    alert_rule_test:
      - {alertname: PlanwrightAdmissionFailing, eval_time: 19m}
      - alertname: PlanwrightAdmissionFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The webhook cannot decide on edits of Instances. Its log says why.

  - interval: 1m
    input_series:
      - series: planwright_runs_total{job="planwright", plan="deploy", outcome="cancelled"}
        values: 0+1x20
      - series: planwright_runs_total{job="planwright", plan="deploy", outcome="failed"}
        values: 0x9 1x10
    alert_rule_test:
      - {alertname: PlanwrightPlanFailed, eval_time: 9m}
      - alertname: PlanwrightPlanFailed
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, plan: deploy}
            exp_annotations:
              summary: A run of plan deploy failed. Look for FATAL_ERROR in kubectl get instances -A.

  - interval: 1m
    input_series:
      - series: planwright_instances{job="planwright", ready="True"}
        values: 9x80
      - series: planwright_instances{job="planwright", ready="Unknown"}
        values: 0x9 1x70
    alert_rule_test:
      - {alertname: PlanwrightInstancesNotReady, eval_time: 65m}
      - alertname: PlanwrightInstancesNotReady
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Some Instances have not been Ready for an hour. See kubectl get instances -A.

  - interval: 1m
    input_series:
      - series: planwright_drift_total{job="planwright", action="repaired"}
        values: 0+1x80
      - series: planwright_drift_total{job="planwright", action="contested"}
        values: 0x39 1+1x40
    alert_rule_test:
      - {alertname: PlanwrightDriftNotRepaired, eval_time: 39m}
      - alertname: PlanwrightDriftNotRepaired
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Repairs keep failing or being undone. The Drifted condition names the object.

  - interval: 1m
    input_series:
      - series: planwright_syncs_total{job="planwright", name="instance", result="conflict"}
        values: 0+9x50
      - series: planwright_syncs_total{job="planwright", name="instance", result="error"}
        values: 0x19 9+9x30
    alert_rule_test:
      - {alertname: PlanwrightSyncsFailing, eval_time: 19m}
      - alertname: PlanwrightSyncsFailing
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, name: instance}
            exp_annotations:
              summary: Many syncs of the instance controller fail. The leader's log says why.

  - interval: 1m
    input_series:
      - series: workqueue_depth{job="planwright", name="instance"}
        values: 5000x9 0 500x20
    alert_rule_test:
      - {alertname: PlanwrightQueueBacklog, eval_time: 20m}
      - alertname: PlanwrightQueueBacklog
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, name: instance}
            exp_annotations:
              summary: The instance controller is falling behind. Check API latency, then raise --workers.

  - interval: 1m
    input_series:
      - series: workqueue_longest_running_processor_seconds{job="planwright", name="instance"}
        values: 0+60x20
    alert_rule_test:
      - {alertname: PlanwrightWorkerStuck, eval_time: 9m}
      - alertname: PlanwrightWorkerStuck
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, name: instance}
            exp_annotations:
              summary: One sync of the instance controller has run for over ten minutes.

  - interval: 1m
    input_series:
      - series: rest_client_requests_total{job="planwright", code="404"}
        values: 0+9x50
      - series: rest_client_requests_total{job="planwright", code="<error>"}
        values: 0x19 9+9x30
    alert_rule_test:
      - {alertname: PlanwrightAPIErrors, eval_time: 19m}
      - alertname: PlanwrightAPIErrors
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The API server fails or throttles over a tenth of the controller's requests.

  - interval: 1m
    input_series:
      - series: planwright_replication_lag_seconds{job="planwright", source="east"}
        values: 0+60x20
    alert_rule_test:
      - {alertname: PlanwrightReplicationLagging, eval_time: 12m}
      - alertname: PlanwrightReplicationLagging
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, source: east}
            exp_annotations:
              summary: Copies from east are over five minutes behind. See kubectl get replicationsources.
