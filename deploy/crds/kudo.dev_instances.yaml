---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: instances.kudo.dev
spec:
  group: kudo.dev
  names:
    categories:
    - planwright
    kind: Instance
    listKind: InstanceList
    plural: instances
    singular: instance
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.operatorVersion.name
      name: Version
      type: string
    - jsonPath: .status.history[0].plan
      name: Plan
      type: string
    - jsonPath: .status.history[0].status
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: |-
          Instance is one installation of an OperatorVersion. Creating or editing it
          schedules a plan, and the controller runs that plan.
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
            description: Spec says which version to run, and with which parameters.
            properties:
              adopt:
                description: Adopt lets plans take over existing objects that no other
                  Instance owns.
                type: boolean
              driftPolicy:
                description: |-
                  DriftPolicy says what happens when a maintained object is edited or deleted:
                  Repair (the default) restores it, Report sets the Drifted condition, Ignore does neither.
                enum:
                - Repair
                - Report
                - Ignore
                type: string
              operatorVersion:
                description: |-
                  OperatorVersion names the version to run. Changing it upgrades the Instance.
                  One in another namespace needs the right to get it.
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
              operatorVersionDigest:
                description: OperatorVersionDigest pins the content of the version
                  and its dependencies. Only admission sets it.
                type: string
              parameters:
                additionalProperties:
                  type: string
                description: Parameters sets the version's parameters. A change runs
                  that parameter's plan.
                type: object
              parametersFrom:
                description: |-
                  ParametersFrom reads parameters from Secrets and ConfigMaps in this namespace.
                  With serviceAccountName set, a changed value runs that parameter's plan.
                items:
                  description: ParameterSource reads one parameter from a Secret or
                    a ConfigMap.
                  properties:
                    configMapKeyRef:
                      description: ConfigMapKeyRef selects a key of a ConfigMap.
                      properties:
                        key:
                          description: Key is the entry to read.
                          type: string
                        name:
                          description: Name is the object's name.
                          type: string
                      required:
                      - key
                      - name
                      type: object
                    name:
                      description: Name is the parameter to set.
                      type: string
                    secretKeyRef:
                      description: SecretKeyRef selects a key of a Secret.
                      properties:
                        key:
                          description: Key is the entry to read.
                          type: string
                        name:
                          description: Name is the object's name.
                          type: string
                      required:
                      - key
                      - name
                      type: object
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              planExecution:
                description: PlanExecution is the plan that is scheduled or running.
                  Set planName to trigger one.
                properties:
                  approvals:
                    description: Approvals releases the run's steps that wait for
                      approval.
                    items:
                      description: Approval releases one step of a run.
                      properties:
                        by:
                          description: By is who approved. Only admission sets it.
                          type: string
                        step:
                          description: Step is PHASE/STEP.
                          type: string
                      required:
                      - step
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  cancel:
                    description: Cancel stops the run and its Jobs.
                    type: boolean
                  planName:
                    description: PlanName is the plan to run.
                    type: string
                  retryOf:
                    description: RetryOf is the uid of the failed run that this one
                      resumes at its failed step.
                    type: string
                  status:
                    description: Status is accepted from KUDO's clients and never
                      written. See status.planStatus.
                    type: string
                  trigger:
                    description: Trigger says what scheduled the run. Only admission
                      and the controller set it.
                    type: string
                  uid:
                    description: UID identifies the run. Admission assigns it; submitting
                      another restarts the plan.
                    type: string
                type: object
              requestedBy:
                description: RequestedBy is whoever last scheduled a plan. Only admission
                  sets it.
                properties:
                  extra:
                    additionalProperties:
                      items:
                        type: string
                      type: array
                    description: Extra is what else the authenticator reported.
                    type: object
                  groups:
                    description: Groups are the user's groups.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  name:
                    description: Name is the user's name.
                    type: string
                  signature:
                    description: Signature proves that admission saw this spec. Without
                      a valid one, nothing runs.
                    type: string
                  uid:
                    description: UID is the user's unique id.
                    type: string
                type: object
              schedules:
                description: Schedules runs plans at set times. It needs serviceAccountName.
                items:
                  description: Schedule runs a plan at set times.
                  properties:
                    cron:
                      description: Cron is a five-field cron expression, or a descriptor
                        such as @daily.
                      type: string
                    plan:
                      description: Plan is the plan to run.
                      type: string
                    timeZone:
                      description: TimeZone is an IANA name such as Europe/Berlin.
                        The default is UTC.
                      type: string
                  required:
                  - cron
                  - plan
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              serviceAccountName:
                description: |-
                  ServiceAccountName is the identity that plans run as. Whoever changes the spec must
                  be allowed to impersonate it. Without it, plans run as requestedBy.
                type: string
              suspend:
                description: 'Suspend stops all writes to the Instance''s objects:
                  runs, repairs, schedules and teardown.'
                type: boolean
            type: object
          status:
            description: Status reports the plans' progress and what the Instance
              owns.
            properties:
              conditions:
                description: Conditions holds Ready, and Drifted, Suspended and ProfileOutdated
                  while they are true.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              connectionString:
                description: ConnectionString is the version's connectionString, rendered.
                type: string
              failure:
                description: |-
                  Failure is the failed run that keeps the Instance from being Ready. It is cleared when
                  that plan completes, or a plan that makes up for it, such as deploy.
                properties:
                  message:
                    description: Message says where and why.
                    type: string
                  plan:
                    description: Plan is the plan that failed.
                    type: string
                type: object
              history:
                description: History lists the last 10 runs, newest first, including
                  one that is still going.
                items:
                  description: Run is one run of a plan.
                  properties:
                    approvals:
                      description: Approvals says who approved which step.
                      items:
                        description: Approval releases one step of a run.
                        properties:
                          by:
                            description: By is who approved. Only admission sets it.
                            type: string
                          step:
                            description: Step is PHASE/STEP.
                            type: string
                        required:
                        - step
                        type: object
                      type: array
                    changedParameters:
                      description: ChangedParameters names the parameters that differ
                        from the run before.
                      items:
                        type: string
                      type: array
                    finishedAt:
                      description: FinishedAt is when it ended.
                      format: date-time
                      type: string
                    operatorVersion:
                      description: OperatorVersion names the version that ran.
                      type: string
                    plan:
                      description: Plan is the plan's name.
                      type: string
                    reason:
                      description: Reason is one word for why it failed.
                      type: string
                    requestedBy:
                      description: RequestedBy is who scheduled it, or the ServiceAccount
                        if no person did.
                      type: string
                    specDigest:
                      description: SpecDigest vouches for the version and parameters
                        that the record keeps for `rollback`.
                      type: string
                    startedAt:
                      description: StartedAt is when the run began.
                      format: date-time
                      type: string
                    status:
                      description: Status is IN_PROGRESS, COMPLETE or FATAL_ERROR.
                      type: string
                    trigger:
                      description: Trigger says what scheduled it.
                      type: string
                    uid:
                      description: UID identifies the run.
                      type: string
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              inventory:
                description: Inventory lists the objects that the Instance owns, in
                  the order they were first applied.
                items:
                  description: InventoryEntry names an object that the Instance owns.
                  properties:
                    apiVersion:
                      description: APIVersion is the group and version that the object
                        was applied with.
                      type: string
                    dependenciesHash:
                      description: DependenciesHash is the kudo.dev/dependencies-hash
                        that it was applied with.
                      type: string
                    keep:
                      description: Keep objects outlive the Instance.
                      type: boolean
                    kind:
                      description: Kind is the object's kind.
                      type: string
                    maintained:
                      description: Maintained objects are repaired and pruned. The
                        others, such as Jobs, are one-shot.
                      type: boolean
                    name:
                      description: Name is the object's name.
                      type: string
                    namespace:
                      description: Namespace is blank for a cluster-scoped object.
                      type: string
                    revision:
                      description: Revision names the manifest in the Instance's record
                        that was last applied.
                      type: string
                    uid:
                      description: UID is blank while the object is about to be created.
                      type: string
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              planStatus:
                additionalProperties:
                  description: PlanStatus is the latest run of one plan.
                  properties:
                    lastUpdatedTimestamp:
                      description: LastUpdatedTimestamp is when the run last made
                        progress.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: Message says why the run failed.
                      type: string
                    name:
                      description: Name is the plan's name.
                      type: string
                    phases:
                      description: Phases holds each phase's progress.
                      items:
                        description: PhaseStatus is a phase's progress.
                        properties:
                          message:
                            description: Message is kept for KUDO's clients. Steps
                              carry the messages.
                            type: string
                          name:
                            description: Name is the phase's name.
                            type: string
                          status:
                            description: Status is the phase's state.
                            type: string
                          steps:
                            description: Steps holds each step's progress.
                            items:
                              description: StepStatus is a step's progress.
                              properties:
                                approvedBy:
                                  description: ApprovedBy is who approved the step.
                                  type: string
                                awaitingApproval:
                                  description: AwaitingApproval is true while the
                                    step waits for `plan approve`.
                                  type: boolean
                                completedTasks:
                                  description: CompletedTasks names the tasks that
                                    are done while the step is not.
                                  items:
                                    type: string
                                  type: array
                                message:
                                  description: Message says what the step waits for,
                                    or what went wrong.
                                  type: string
                                name:
                                  description: Name is the step's name.
                                  type: string
                                startedAt:
                                  description: StartedAt is when a step that has a
                                    timeout began.
                                  format: date-time
                                  type: string
                                status:
                                  description: Status is the step's state. ERROR is
                                    retried; FATAL_ERROR is not.
                                  type: string
                              type: object
                            type: array
                        type: object
                      type: array
                    reason:
                      description: Reason is one word for why the run failed, such
                        as Cancelled or TimedOut.
                      type: string
                    status:
                      description: Status is NEVER_RUN, PENDING, IN_PROGRESS, COMPLETE
                        or FATAL_ERROR.
                      type: string
                    uid:
                      description: UID identifies the run.
                      type: string
                  type: object
                description: PlanStatus holds the latest run of each plan.
                type: object
                x-kubernetes-map-type: atomic
              profiles:
                description: Profiles lists the OperatingSystemProfiles that the Instance's
                  user data was rendered from.
                items:
                  description: ProfileUse names the content of an OperatingSystemProfile
                    that was rendered.
                  properties:
                    digest:
                      description: Digest identifies the profile's spec at the time.
                      type: string
                    name:
                      description: Name is the profile's name.
                      type: string
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              schedules:
                description: Schedules shows when each of spec.schedules is next due.
                items:
                  description: ScheduleStatus says when a schedule is next due.
                  properties:
                    cron:
                      description: Cron is a five-field cron expression, or a descriptor
                        such as @daily.
                      type: string
                    next:
                      description: Next is when the plan is due. It lies in the past
                        while another run is in the way.
                      format: date-time
                      type: string
                    plan:
                      description: Plan is the plan to run.
                      type: string
                    timeZone:
                      description: TimeZone is an IANA name such as Europe/Berlin.
                        The default is UTC.
                      type: string
                  required:
                  - cron
                  - plan
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
