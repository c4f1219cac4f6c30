apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: backups-{{ .Name }}
  annotations:
    planwright.dev/keep: "true"
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Params.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Params.backupSize | quote }}
