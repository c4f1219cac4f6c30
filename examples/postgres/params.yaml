apiVersion: kudo.dev/v1beta1
parameters:
  - name: image
    description: An official postgres image. A change runs the upgrade plan, and must keep the major version.
    type: string
    default: postgres:17.9-trixie
    trigger: upgrade
  - name: database
    description: The database that is created, backed up and restored.
    type: string
    default: app
    immutable: true
  - name: user
    description: The superuser, whose password is generated.
    type: string
    default: postgres
    immutable: true
  - name: settings
    description: Server settings, as in postgresql.conf. A change restarts the server.
    type: map
    default: {}
  - name: resources
    description: The server's requests and limits.
    type: map
    default:
      requests:
        cpu: 250m
        memory: 512Mi
  - name: size
    description: The size of the data volume. It can grow, if its class allows that.
    type: string
    default: 10Gi
  - name: storageClass
    description: The class of both volumes. Empty means the cluster's default.
    type: string
    default: ""
    immutable: true
  - name: backupSize
    description: The size of the volume for backups. It can grow once it is bound.
    type: string
    default: 10Gi
  - name: backupsKept
    description: How many of the newest backups stay.
    type: integer
    default: 14
  - name: restoreFrom
    description: The file that the restore plan reads, or "latest". Setting it restores nothing.
    type: string
    default: latest
