clusterName: {{ toJson .Params.clusterName }}
kubeVersion: {{ .Params.kubeVersion | default .AppVersion | toJson }}
serverURL: {{ toJson .Params.serverURL }}
caCertHash: {{ toJson .Params.caCertHash }}
token: {{ toJson .Params.token }}
{{- with .Params.values }}
{{ toYaml . }}
{{- end }}
