apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Name | quote }}
data:
  index.html: {{ printf "%s\n" (html .Params.message) | toJson }}
