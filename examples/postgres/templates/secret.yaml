{{- range list .Params.user .Params.database }}
  {{- if not (regexMatch "^[a-z_][a-z0-9_]{0,47}$" .) }}
    {{- fail "user and database must be up to 48 lower-case letters, digits and '_', and start with no digit" }}
  {{- end }}
{{- end }}
{{- if lt (int .Params.backupsKept) 1 }}
  {{- fail "backupsKept must be at least 1" }}
{{- end }}
{{- $password := once "password" (randAlphaNum 32) }}
{{- $host := printf "%s.%s.svc" .Name .Namespace }}
# The keys are libpq's variables, so a client needs only envFrom.
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Name | quote }}
data:
  PGHOST: {{ $host | b64enc | quote }}
  PGDATABASE: {{ .Params.database | b64enc | quote }}
  PGUSER: {{ .Params.user | b64enc | quote }}
  PGPASSWORD: {{ $password | b64enc | quote }}
  DATABASE_URL: {{ printf "postgresql://%s:%s@%s:5432/%s" .Params.user $password $host .Params.database | b64enc | quote }}
