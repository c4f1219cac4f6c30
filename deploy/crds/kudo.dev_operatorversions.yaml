---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: operatorversions.kudo.dev
spec:
  group: kudo.dev
  names:
    categories:
    - planwright
    kind: OperatorVersion
    listKind: OperatorVersionList
    plural: operatorversions
    singular: operatorversion
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.operator.name
      name: Operator
      type: string
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .spec.appVersion
      name: App Version
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: |-
          OperatorVersion is one version of a package: its templates, parameters,
          tasks and plans. Its spec is immutable.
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
            description: Spec is the package's content. It cannot be changed.
            properties:
              appVersion:
                description: AppVersion is the version of the application that the
                  package installs.
                type: string
              connectionString:
                description: ConnectionString is a template that is rendered into
                  each Instance's status.
                type: string
              operator:
                description: Operator names the Operator that this is a version of.
                properties:
                  apiVersion:
                    description: API version of the referent.
                    type: string
                  fieldPath:
                    description: |-
                      If referring to a piece of an object instead of an entire object, this string
                      should contain a valid JSON/Go field access statement, such as desiredState.manifest.containers[2].
                      For example, if the object reference is to a container within a pod, this would take on a value like:
                      "spec.containers{name}" (where "name" refers to the name of the container that triggered
                      the event) or if no container name is specified "spec.containers[2]" (container with
                      index 2 in this pod). This syntax is chosen only to have some well-defined way of
                      referencing a part of an object.
                    type: string
                  kind:
                    description: |-
                      Kind of the referent.
                      More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
                    type: string
                  name:
                    description: |-
                      Name of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                    type: string
                  namespace:
                    description: |-
                      Namespace of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/namespaces/
                    type: string
                  resourceVersion:
                    description: |-
                      Specific resourceVersion to which this reference is made, if any.
                      More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#concurrency-control-and-consistency
                    type: string
                  uid:
                    description: |-
                      UID of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#uids
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              parameters:
                description: Parameters declares the values that an Instance may set.
                items:
                  description: Parameter declares one value that an Instance may set.
                  properties:
                    default:
                      description: Default is the value when the Instance sets none.
                      type: string
                    description:
                      description: Description says what the parameter does.
                      type: string
                    displayName:
                      description: DisplayName is a name for user interfaces.
                      type: string
                    enum:
                      description: Enum lists the only values allowed.
                      items:
                        type: string
                      type: array
                    immutable:
                      description: Immutable fixes the value, or the default, when
                        the Instance is created.
                      type: boolean
                    name:
                      description: Name is the key in an Instance's parameters and
                        in a template's .Params.
                      type: string
                    required:
                      description: Required demands a value from the Instance, unless
                        there is a default.
                      type: boolean
                    trigger:
                      description: Trigger is the plan that a change runs. Without
                        it, "update" runs, or else "deploy".
                      type: string
                    value-type:
                      description: Type is string (the default), integer, number,
                        boolean, array or map.
                      type: string
                  type: object
                type: array
              plans:
                additionalProperties:
                  description: Plan is an operation, such as deploy or backup, made
                    of phases.
                  properties:
                    onFailure:
                      description: OnFailure names a plan that runs once when this
                        one fails.
                      type: string
                    phases:
                      description: Phases are the plan's parts.
                      items:
                        description: Phase is a group of steps.
                        properties:
                          name:
                            description: Name identifies the phase within its plan.
                            type: string
                          steps:
                            description: Steps are the phase's parts.
                            items:
                              description: Step runs tasks, and is complete when all
                                of them are done.
                              properties:
                                approval:
                                  description: Approval holds the step until someone
                                    runs `plan approve`.
                                  type: boolean
                                name:
                                  description: Name identifies the step within its
                                    phase.
                                  type: string
                                tasks:
                                  description: Tasks names the tasks to run, in order.
                                    None waits for the one before it.
                                  items:
                                    type: string
                                  type: array
                                timeout:
                                  description: Timeout fails the run if the step has
                                    not finished this long after it started.
                                  maxLength: 32
                                  pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                                  type: string
                              type: object
                            type: array
                          strategy:
                            description: 'Strategy orders the steps: "serial", or
                              otherwise in parallel.'
                            type: string
                        type: object
                      type: array
                    strategy:
                      description: 'Strategy orders the phases: "serial", or otherwise
                        in parallel.'
                      type: string
                    timeout:
                      description: Timeout fails a run that has not finished this
                        long after it started.
                      maxLength: 32
                      pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                      type: string
                  type: object
                description: Plans maps a plan's name to its phases. "deploy" runs
                  when an Instance is created.
                nullable: true
                type: object
              tasks:
                description: Tasks are the units of work that steps refer to by name.
                items:
                  description: Task is a unit of work that steps refer to by name.
                  properties:
                    kind:
                      description: Kind is Apply, Delete, Toggle, Dummy, Pipe, KudoOperator
                        or UserData.
                      type: string
                    name:
                      description: Name identifies the task within its OperatorVersion.
                      type: string
                    spec:
                      description: Spec holds the fields of that kind.
                      properties:
                        appVersion:
                          description: AppVersion is the child's application version.
                          type: string
                        config:
                          description: Config picks the profile's "bootstrap" or "provisioning"
                            (the default) configuration.
                          type: string
                        done:
                          description: Done makes a Dummy task finish. Without it,
                            the task waits for ever.
                          type: boolean
                        fatal:
                          description: Fatal makes that error fail the plan.
                          type: boolean
                        instanceName:
                          description: InstanceName names the child. The default is
                            PARENT-PACKAGE.
                          type: string
                        maxBytes:
                          description: MaxBytes fails the plan if the user data is
                            larger, as a cloud provider would later.
                          format: int64
                          type: integer
                        operatorVersion:
                          description: OperatorVersion is the child's package version.
                          type: string
                        package:
                          description: 'Package is the child''s package: a path, a
                            URL or a name. The CLI stores the name.'
                          type: string
                        parameter:
                          description: Parameter names the boolean that makes a Toggle
                            task apply (true) or delete (false).
                          type: string
                        parameterFile:
                          description: ParameterFile names a template that renders
                            the child's parameters as a YAML map.
                          type: string
                        pipe:
                          description: Pipe lists the files to store.
                          items:
                            description: PipeSpec stores one file in a Secret or a
                              ConfigMap.
                            properties:
                              envFile:
                                description: EnvFile is the path of a file of KEY=VALUE
                                  lines, each stored as an entry.
                                type: string
                              file:
                                description: File is the path of a file to store under
                                  its base name.
                                type: string
                              key:
                                description: Key makes the object's name available
                                  to the plan's templates as .Pipes.KEY.
                                type: string
                              kind:
                                description: Kind is Secret or ConfigMap.
                                type: string
                            type: object
                          type: array
                        pod:
                          description: 'Pod names the template of a Pipe task''s Pod:
                            one init container and one emptyDir.'
                          type: string
                        profile:
                          description: Profile names the OperatingSystemProfile. It
                            may be a template.
                          type: string
                        resources:
                          description: Resources names the templates that an Apply,
                            Delete or Toggle task renders.
                          items:
                            type: string
                          type: array
                        secretName:
                          description: SecretName names the Secret to write. It may
                            be a template.
                          type: string
                        values:
                          description: Values names a template that renders the profile's
                            values as a YAML map.
                          type: string
                        wantErr:
                          description: WantErr makes a Dummy task report an error.
                          type: boolean
                      type: object
                  type: object
                type: array
              templates:
                additionalProperties:
                  type: string
                description: Templates maps a file name to Go template text.
                type: object
              upgradableFrom:
                description: UpgradableFrom is stored for KUDO's clients and has no
                  effect.
                items:
                  description: ObjectReference contains enough information to let
                    you inspect or modify the referred object.
                  properties:
                    apiVersion:
                      description: API version of the referent.
                      type: string
                    fieldPath:
                      description: |-
                        If referring to a piece of an object instead of an entire object, this string
                        should contain a valid JSON/Go field access statement, such as desiredState.manifest.containers[2].
                        For example, if the object reference is to a container within a pod, this would take on a value like:
                        "spec.containers{name}" (where "name" refers to the name of the container that triggered
                        the event) or if no container name is specified "spec.containers[2]" (container with
                        index 2 in this pod). This syntax is chosen only to have some well-defined way of
                        referencing a part of an object.
                      type: string
                    kind:
                      description: |-
                        Kind of the referent.
                        More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
                      type: string
                    name:
                      description: |-
                        Name of the referent.
                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                      type: string
                    namespace:
                      description: |-
                        Namespace of the referent.
                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/namespaces/
                      type: string
                    resourceVersion:
                      description: |-
                        Specific resourceVersion to which this reference is made, if any.
                        More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#concurrency-control-and-consistency
                      type: string
                    uid:
                      description: |-
                        UID of the referent.
                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#uids
                      type: string
                  type: object
                  x-kubernetes-map-type: atomic
                type: array
              version:
                description: Version is the package's own semantic version.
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
