apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Name | quote }}
spec:
  replicas: 1
  serviceName: {{ .Name | quote }}
  # With the default policy, a pod that cannot start would block the change that fixes it.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: postgres
      app.kubernetes.io/instance: {{ .Name | quote }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: postgres
        app.kubernetes.io/instance: {{ .Name | quote }}
    spec:
      automountServiceAccountToken: false
      # A Service named "postgres" would otherwise set POSTGRES_PORT and the like.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: postgres
          image: {{ .Params.image | quote }}
          args:
            - postgres
            {{- range $name, $value := .Params.settings }}
            - {{ printf "--%s=%v" $name $value | replace "$" "$$" | quote }}
            {{- end }}
          env:
            # The volume's root may hold lost+found, and initdb wants an empty folder.
            - name: PGDATA
              value: /var/lib/postgresql/data/pgdata
            # Without this, anyone who can forward a port to the pod gets in with no password.
            - name: POSTGRES_INITDB_ARGS
              value: --data-checksums --auth-host=scram-sha-256
            {{- range $variable, $key := dict "POSTGRES_DB" "PGDATABASE" "POSTGRES_USER" "PGUSER" "POSTGRES_PASSWORD" "PGPASSWORD" }}
            - name: {{ $variable }}
              valueFrom:
                secretKeyRef:
                  name: {{ $.Name | quote }}
                  key: {{ $key }}
            {{- end }}
            # These two let `kubectl exec -- psql` go without arguments.
            - name: PGUSER
              value: $(POSTGRES_USER)
            - name: PGDATABASE
              value: $(POSTGRES_DB)
          ports:
            - name: postgresql
              containerPort: 5432
          # The image's first start runs a temporary server, which listens only on the socket.
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --dbname=postgres]
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Params.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /var/lib/postgresql/data
            - name: socket
              mountPath: /var/run/postgresql
            - name: tmp
              mountPath: /tmp
            - name: shm
              mountPath: /dev/shm
      volumes:
        - name: socket
          emptyDir: {}
        - name: tmp
          emptyDir: {}
        # Parallel queries outgrow a container's own 64 MiB.
        - name: shm
          emptyDir:
            medium: Memory
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Params.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Params.size | quote }}
