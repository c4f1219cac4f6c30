apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Name }}-check
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: wget
          image: {{ .Params.image | quote }}
          command: [wget, -q, -O, "-", "http://{{ .Name }}/"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
