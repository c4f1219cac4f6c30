apiVersion: kudo.dev/v1beta1
# A template reads a parameter as .Params.NAME.
parameters:
  - name: greeting
    description: The text that the ConfigMap holds.
    type: string
    default: hello
