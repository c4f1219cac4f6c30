---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: operators.kudo.dev
spec:
  group: kudo.dev
  names:
    categories:
    - planwright
    kind: Operator
    listKind: OperatorList
    plural: operators
    singular: operator
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.description
      name: Description
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Operator describes an application, independent of any one version
          of it.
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
            description: Spec describes the application.
            properties:
              description:
                description: Description says what the application is.
                type: string
              kubernetesVersion:
                description: KubernetesVersion is the oldest Kubernetes release that
                  the package runs on.
                type: string
              kudoVersion:
                description: KudoVersion is the KUDO release that the package was
                  written for. It is not checked.
                type: string
              maintainers:
                description: Maintainers are the people who look after the package.
                items:
                  description: Maintainer is a person or team that looks after a package.
                  properties:
                    email:
                      description: Email is where to reach them.
                      type: string
                    name:
                      description: Name is a person's or a team's name.
                      type: string
                  type: object
                type: array
              namespaceManifest:
                description: NamespaceManifest names the template of the Namespace
                  that `install --create-namespace` creates.
                type: string
              url:
                description: URL is the application's home page.
                type: string
            type: object
          status:
            description: Status is always empty.
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
