apiVersion: kudo.dev/v1beta1
parameters:
  - name: message
    description: The text of the page.
    type: string
    default: Hello from Planwright
  - name: replicas
    description: How many pods serve the page.
    type: integer
    default: 1
  - name: image
    description: An image with BusyBox's httpd and wget.
    type: string
    default: busybox:1.37
