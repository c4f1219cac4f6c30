---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: operatingsystemprofiles.planwright.dev
spec:
  group: planwright.dev
  names:
    kind: OperatingSystemProfile
    listKind: OperatingSystemProfileList
    plural: operatingsystemprofiles
    shortNames:
    - osp
    singular: operatingsystemprofile
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.osName
      name: OS
      type: string
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .spec.provisioningUtility
      name: Utility
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          OperatingSystemProfile describes how a machine with one operating system becomes
          a node. A UserData task renders it. The spec is that of Kubermatic's Operating
          System Manager, so one of its profiles imports by changing the apiVersion.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec holds the files, units and commands that set a machine
              up.
            properties:
              bootstrapConfig:
                description: BootstrapConfig is a small first stage that fetches the
                  provisioning configuration.
                properties:
                  files:
                    description: Files are written to the machine.
                    items:
                      description: File is a file to write to the machine.
                      properties:
                        content:
                          description: Content is what the file holds.
                          properties:
                            inline:
                              description: Inline holds the content itself.
                              properties:
                                data:
                                  description: Data is a Go template.
                                  type: string
                                encoding:
                                  description: Encoding "b64" has the rendered text
                                    base64-encoded in the user data.
                                  type: string
                              type: object
                          type: object
                        path:
                          description: Path is absolute.
                          type: string
                        permissions:
                          description: Permissions is a decimal number whose digits
                            are read as octal. The default is 644.
                          format: int32
                          type: integer
                      required:
                      - path
                      type: object
                    type: array
                  modules:
                    description: Modules configures cloud-init's modules.
                    properties:
                      bootcmd:
                        description: BootCMD runs early in every boot.
                        items:
                          type: string
                        type: array
                      rh_subscription:
                        additionalProperties:
                          type: string
                        description: RHSubscription registers a Red Hat system.
                        type: object
                      runcmd:
                        description: RunCMD runs at the first boot.
                        items:
                          type: string
                        type: array
                      yum_repo_dir:
                        description: YumRepoDir is where those repositories' files
                          go.
                        type: string
                      yum_repos:
                        additionalProperties:
                          additionalProperties:
                            type: string
                          type: object
                        description: YumRepos adds yum repositories, by name.
                        type: object
                    type: object
                  supportedContainerRuntimes:
                    description: SupportedContainerRuntimes holds the files and templates
                      of each container runtime.
                    items:
                      description: ContainerRuntime holds what only one container
                        runtime needs.
                      properties:
                        files:
                          description: Files are written after the profile's own.
                          items:
                            description: File is a file to write to the machine.
                            properties:
                              content:
                                description: Content is what the file holds.
                                properties:
                                  inline:
                                    description: Inline holds the content itself.
                                    properties:
                                      data:
                                        description: Data is a Go template.
                                        type: string
                                      encoding:
                                        description: Encoding "b64" has the rendered
                                          text base64-encoded in the user data.
                                        type: string
                                    type: object
                                type: object
                              path:
                                description: Path is absolute.
                                type: string
                              permissions:
                                description: Permissions is a decimal number whose
                                  digits are read as octal. The default is 644.
                                format: int32
                                type: integer
                            required:
                            - path
                            type: object
                          type: array
                        name:
                          description: Name is the runtime, such as containerd.
                          type: string
                        templates:
                          additionalProperties:
                            type: string
                          description: Templates are added to the profile's own, which
                            win a clash of names.
                          type: object
                      required:
                      - name
                      type: object
                    type: array
                  templates:
                    additionalProperties:
                      type: string
                    description: Templates are named Go templates that files may include.
                    type: object
                  units:
                    description: Units are systemd units.
                    items:
                      description: Unit is a systemd unit.
                      properties:
                        content:
                          description: Content is the unit file.
                          type: string
                        dropIns:
                          description: DropIns amend the unit.
                          items:
                            description: DropIn amends a systemd unit.
                            properties:
                              content:
                                description: Content is the drop-in's text.
                                type: string
                              name:
                                description: Name is the drop-in's file name.
                                type: string
                            required:
                            - name
                            type: object
                          type: array
                        enable:
                          description: Enable starts the unit at boot.
                          type: boolean
                        mask:
                          description: Mask keeps the unit from ever starting.
                          type: boolean
                        name:
                          description: Name is the unit's file name.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                type: object
              osName:
                description: OSName is the operating system, such as ubuntu or flatcar.
                type: string
              osVersion:
                description: OSVersion is the release that the profile was written
                  for.
                type: string
              provisioningConfig:
                description: ProvisioningConfig turns the machine into a node.
                properties:
                  files:
                    description: Files are written to the machine.
                    items:
                      description: File is a file to write to the machine.
                      properties:
                        content:
                          description: Content is what the file holds.
                          properties:
                            inline:
                              description: Inline holds the content itself.
                              properties:
                                data:
                                  description: Data is a Go template.
                                  type: string
                                encoding:
                                  description: Encoding "b64" has the rendered text
                                    base64-encoded in the user data.
                                  type: string
                              type: object
                          type: object
                        path:
                          description: Path is absolute.
                          type: string
                        permissions:
                          description: Permissions is a decimal number whose digits
                            are read as octal. The default is 644.
                          format: int32
                          type: integer
                      required:
                      - path
                      type: object
                    type: array
                  modules:
                    description: Modules configures cloud-init's modules.
                    properties:
                      bootcmd:
                        description: BootCMD runs early in every boot.
                        items:
                          type: string
                        type: array
                      rh_subscription:
                        additionalProperties:
                          type: string
                        description: RHSubscription registers a Red Hat system.
                        type: object
                      runcmd:
                        description: RunCMD runs at the first boot.
                        items:
                          type: string
                        type: array
                      yum_repo_dir:
                        description: YumRepoDir is where those repositories' files
                          go.
                        type: string
                      yum_repos:
                        additionalProperties:
                          additionalProperties:
                            type: string
                          type: object
                        description: YumRepos adds yum repositories, by name.
                        type: object
                    type: object
                  supportedContainerRuntimes:
                    description: SupportedContainerRuntimes holds the files and templates
                      of each container runtime.
                    items:
                      description: ContainerRuntime holds what only one container
                        runtime needs.
                      properties:
                        files:
                          description: Files are written after the profile's own.
                          items:
                            description: File is a file to write to the machine.
                            properties:
                              content:
                                description: Content is what the file holds.
                                properties:
                                  inline:
                                    description: Inline holds the content itself.
                                    properties:
                                      data:
                                        description: Data is a Go template.
                                        type: string
                                      encoding:
                                        description: Encoding "b64" has the rendered
                                          text base64-encoded in the user data.
                                        type: string
                                    type: object
                                type: object
                              path:
                                description: Path is absolute.
                                type: string
                              permissions:
                                description: Permissions is a decimal number whose
                                  digits are read as octal. The default is 644.
                                format: int32
                                type: integer
                            required:
                            - path
                            type: object
                          type: array
                        name:
                          description: Name is the runtime, such as containerd.
                          type: string
                        templates:
                          additionalProperties:
                            type: string
                          description: Templates are added to the profile's own, which
                            win a clash of names.
                          type: object
                      required:
                      - name
                      type: object
                    type: array
                  templates:
                    additionalProperties:
                      type: string
                    description: Templates are named Go templates that files may include.
                    type: object
                  units:
                    description: Units are systemd units.
                    items:
                      description: Unit is a systemd unit.
                      properties:
                        content:
                          description: Content is the unit file.
                          type: string
                        dropIns:
                          description: DropIns amend the unit.
                          items:
                            description: DropIn amends a systemd unit.
                            properties:
                              content:
                                description: Content is the drop-in's text.
                                type: string
                              name:
                                description: Name is the drop-in's file name.
                                type: string
                            required:
                            - name
                            type: object
                          type: array
                        enable:
                          description: Enable starts the unit at boot.
                          type: boolean
                        mask:
                          description: Mask keeps the unit from ever starting.
                          type: boolean
                        name:
                          description: Name is the unit's file name.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                type: object
              provisioningUtility:
                description: ProvisioningUtility is cloud-init (the default) or ignition.
                enum:
                - cloud-init
                - ignition
                type: string
              supportedCloudProviders:
                description: SupportedCloudProviders lists the providers that the
                  profile works on.
                items:
                  description: CloudProvider is a provider that a profile works on.
                  properties:
                    name:
                      description: Name is the provider, such as aws.
                      type: string
                    spec:
                      description: Spec is free-form data about the provider.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                type: array
              version:
                description: Version is "v" and a semantic version. It must rise whenever
                  the spec changes.
                type: string
            required:
            - osName
            - version
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
