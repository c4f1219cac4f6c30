---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: replicationsources.planwright.dev
spec:
  group: planwright.dev
  names:
    kind: ReplicationSource
    listKind: ReplicationSourceList
    plural: replicationsources
    singular: replicationsource
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Connected")].status
      name: Connected
      type: string
    - jsonPath: .status.selected
      name: Selected
      type: integer
    - jsonPath: .status.synced
      name: Synced
      type: integer
    - jsonPath: .status.lag
      name: Lag
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ReplicationSource subscribes this cluster to another cluster's
          Instances.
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
            description: Spec says where to read from, and what.
            properties:
              kubeconfigSecretRef:
                description: KubeconfigSecretRef holds a self-contained kubeconfig
                  for the source. Read-only rights suffice.
                properties:
                  key:
                    default: kubeconfig
                    description: Key is the entry to read.
                    type: string
                  name:
                    description: Name is the Secret's name.
                    type: string
                  namespace:
                    description: Namespace is the Secret's namespace.
                    type: string
                required:
                - name
                - namespace
                type: object
              namespaces:
                description: Namespaces limits replication to these namespaces. The
                  default is all.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              onSourceDelete:
                default: Keep
                description: 'OnSourceDelete says what happens to a copy when its
                  source is deleted: Keep (the default) or Delete.'
                enum:
                - Keep
                - Delete
                type: string
              selector:
                description: Selector limits replication to Instances with these labels.
                  The default is all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              serviceAccountName:
                description: ServiceAccountName is what the copies' plans run as,
                  in each copy's namespace.
                minLength: 1
                type: string
              suspend:
                description: Suspend stops copying and deleting.
                type: boolean
            required:
            - kubeconfigSecretRef
            - serviceAccountName
            type: object
          status:
            description: Status shows the connection and what has been copied.
            properties:
              conditions:
                description: Conditions holds Connected and Ready.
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
              heldBack:
                description: HeldBack lists the Instances that cannot be copied now.
                items:
                  description: HeldInstance is an Instance that cannot be copied now.
                  properties:
                    message:
                      description: Message says what to do about it.
                      type: string
                    name:
                      description: Name is the Instance's name.
                      type: string
                    namespace:
                      description: Namespace is the Instance's namespace.
                      type: string
                    reason:
                      description: Reason is one word for why.
                      type: string
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              lag:
                description: Lag is how long the most recently copied edit took to
                  arrive here.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              selected:
                description: Selected counts the source's Instances that this subscription
                  covers.
                format: int32
                type: integer
              synced:
                description: Synced counts those whose local copy is at least as new.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
