apiVersion: v1
kind: Service
metadata:
  name: {{ .Name | quote }}
spec:
  selector:
    app.kubernetes.io/name: postgres
    app.kubernetes.io/instance: {{ .Name | quote }}
  ports:
    - name: postgresql
      port: 5432
      targetPort: postgresql
