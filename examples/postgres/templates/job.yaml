apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Name }}-{{ .StepName }}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: {{ .StepName }}
          image: {{ .Params.image | quote }}
          # Kubernetes expands $(NAME) in arguments, and reads $$ as one $.
          command:
            - sh
            - -eu
            - /scripts/{{ .StepName }}
            {{- if eq .StepName "backup" }}
            - {{ int .Params.backupsKept | quote }}
            {{- else if eq .StepName "restore" }}
            - {{ .Params.restoreFrom | replace "$" "$$" | quote }}
            {{- else }}
            {{- range $name, $value := .Params.settings }}
            - {{ printf "--%s=%v" $name $value | replace "$" "$$" | quote }}
            {{- end }}
            {{- end }}
          envFrom:
            - secretRef:
                name: {{ .Name | quote }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 100m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: scripts
              mountPath: /scripts
            - name: work
              mountPath: /work
          workingDir: /work
      volumes:
        - name: scripts
          configMap:
            name: {{ .Name }}-scripts
        - name: work
          {{- if eq .StepName "check" }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim:
            claimName: backups-{{ .Name }}
          {{- end }}
