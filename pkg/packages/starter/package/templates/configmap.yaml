apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Name | quote }}
data:
  greeting: {{ .Params.greeting | quote }}
