apiVersion: v1
kind: Service
metadata:
  name: {{ .Name | quote }}
spec:
  selector:
    app.kubernetes.io/name: hello
    app.kubernetes.io/instance: {{ .Name | quote }}
  ports:
    - name: http
      port: 80
      targetPort: http
