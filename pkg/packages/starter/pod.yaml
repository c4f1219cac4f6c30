apiVersion: v1
kind: Pod
spec:
  initContainers:
    - name: write
      image: busybox:1.37
      # Replace this with a command that writes the task's files into the volume.
      command: ["true"]
      volumeMounts:
        - name: files
          mountPath: FOLDER
  volumes:
    - name: files
      emptyDir: {}
