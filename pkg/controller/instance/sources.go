package instance

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/owner"
	"planwright.dev/planwright/pkg/plan"
	"planwright.dev/planwright/pkg/record"
)

// sourceValue is the value of a parameter in spec.parametersFrom.
type sourceValue struct {
	value, digest string
	secret        bool
}

func (p *pass) sourceRef(source kudo.ParameterSource) owner.Reference {
	resource, selector := "configmaps", source.ConfigMapKeyRef
	if source.SecretKeyRef != nil {
		resource, selector = "secrets", source.SecretKeyRef
	}
	return owner.Reference{Resource: corev1.SchemeGroupVersion.WithResource(resource), Namespace: p.key.Namespace, Name: selector.Name}
}

// readSources reads spec.parametersFrom as the Instance's identity.
func (p *pass) readSources(ctx context.Context) (map[string]sourceValue, error) {
	values := make(map[string]sourceValue, len(p.spec.ParametersFrom))
	for _, source := range p.spec.ParametersFrom {
		value, err := p.readSource(ctx, source)
		if err != nil {
			return nil, fmt.Errorf("reading parameter %q: %w", source.Name, err)
		}
		digest := p.Key.Sum("parameter", []byte(source.Name), []byte(value))
		values[source.Name] = sourceValue{value: value, digest: hex.EncodeToString(digest[:16]), secret: source.SecretKeyRef != nil}
	}
	return values, nil
}

func (p *pass) readSource(ctx context.Context, source kudo.ParameterSource) (string, error) {
	if value, known := p.earlierRecord().Values[source.Name]; known && p.isUnasked() {
		return value, nil
	}
	if p.standsIn() {
		return "", errUnknownValues
	}
	p.track(p.sourceRef(source))
	return ReadSource(p.asTenant(ctx), p.Tenant.Kube.CoreV1(), p.key.Namespace, source)
}

// isUnasked reports whether the run follows from an earlier one, as a cleanup or an onFailure
// plan does. It renders with that run's values, whose sources may be gone by now.
func (p *pass) isUnasked() bool {
	return p.run != nil && (p.status.History[0].Trigger == kudo.TriggerDeletion || p.status.History[0].Trigger == kudo.TriggerOnFailure)
}

// standsIn reports whether the run has the rights of a person who did not ask for it. It may use no
// other values than theirs did: whoever can edit a Secret could otherwise write YAML into its templates.
func (p *pass) standsIn() bool { return p.isUnasked() && p.spec.ServiceAccountName == "" }

var errUnknownValues = fatal(reasonRecordLost, "the record does not hold the value that the last run used, and only a run that someone asks for may read another")

// earlierRecord returns the record if it is as the run before this one left it, and else an empty one.
func (p *pass) earlierRecord() *record.Record {
	if p.record.Run != nil && len(p.status.History) > 1 {
		if previous := p.status.History[1]; p.record.Holds(previous) || p.record.Run.Previous == record.RunID(previous) {
			return p.record
		}
	}
	return &record.Record{}
}

// ReadSource reads a parameter's value from its Secret or ConfigMap.
func ReadSource(ctx context.Context, core corev1client.CoreV1Interface, namespace string, source kudo.ParameterSource) (string, error) {
	if ref := source.SecretKeyRef; ref != nil {
		secret, err := core.Secrets(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		return valueOf("Secret", ref, nil, secret.Data)
	}
	if ref := source.ConfigMapKeyRef; ref != nil {
		configMap, err := core.ConfigMaps(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		return valueOf("ConfigMap", ref, configMap.Data, configMap.BinaryData)
	}
	return "", errors.New("its entry in spec.parametersFrom names no source")
}

func valueOf(kind string, ref *kudo.KeyReference, text map[string]string, binary map[string][]byte) (string, error) {
	if value, ok := text[ref.Key]; ok {
		return value, nil
	}
	if value, ok := binary[ref.Key]; ok {
		return string(value), nil
	}
	return "", fmt.Errorf("there is no key %q in %s %s", ref.Key, kind, ref.Name)
}

// checkSources does for values from elsewhere what admission does for those in the spec.
func checkSources(spec *kudo.OperatorVersionSpec, values map[string]sourceValue) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		declared, source := spec.Parameter(name), values[name]
		switch {
		case declared == nil:
		case declared.IsRequired() && declared.Default == nil && source.value == "":
			return fatal(reasonInvalidParameter, "parameter %q is required, but its value in spec.parametersFrom is empty", name)
		case plan.CheckValue(declared, source.value) != nil:
			// The check's own message would quote the value.
			return fatal(reasonInvalidParameter, "the value of parameter %q in spec.parametersFrom does not fit its type or its enum; look for a final newline", name)
		}
	}
	return nil
}

// nextBaseline returns the digests that later values are compared with. A changed value
// counts as seen only by its own plan, or by the one for an edit of its source in the spec.
// Any other plan in between would swallow the change.
func nextBaseline(spec *kudo.OperatorVersionSpec, planName string, edited []string, values map[string]sourceValue, baseline map[string]string) map[string]string {
	next := map[string]string{}
	for name, source := range values {
		next[name] = source.digest
		if spec.Parameter(name) == nil || baseline[name] == "" {
			continue
		}
		if triggered, _ := plan.Triggered(spec, []string{name}); triggered != planName && !slices.Contains(edited, name) {
			next[name] = baseline[name]
		}
	}
	return next
}

func sensitiveValues(sources map[string]sourceValue, once map[string]string) []string {
	values := slices.Collect(maps.Values(once))
	for _, source := range sources {
		if source.secret {
			values = append(values, source.value)
		}
	}
	return values
}

// followSources returns the run that a changed value calls for, or else what Ready should say about the sources.
func (p *pass) followSources(ctx context.Context) (run kudo.PlanExecution, note string, err error) {
	var versions strings.Builder
	for _, source := range p.spec.ParametersFrom {
		ref := p.sourceRef(source)
		p.track(ref)
		resourceVersion, known := p.references.Version(ref)
		if !known {
			return run, "", errUnsynced
		}
		fmt.Fprintf(&versions, "%d/%s ", p.generation, resourceVersion)
	}
	if versions.Len() == 0 || versions.String() == p.memory.sources {
		return run, "", nil
	}
	values, err := p.readSources(ctx)
	if err != nil {
		return run, err.Error(), err
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if seen := p.record.Sources[name]; seen != "" && seen != values[name].digest {
			if run, note, err = p.sourceChanged(ctx, name); run.PlanName != "" || note != "" {
				return run, note, err
			}
		}
	}
	p.memory.sources = versions.String()
	return run, "", nil
}

func (p *pass) sourceChanged(ctx context.Context, name string) (run kudo.PlanExecution, note string, err error) {
	changed := fmt.Sprintf("the value of parameter %q has changed, but ", name)
	v, err := p.loadVersion(ctx)
	if err != nil {
		return run, changed + err.Error(), err
	}
	switch {
	case v.Version.Spec.Parameter(name) == nil:
		return run, "", nil
	case p.spec.ServiceAccountName == "":
		return run, changed + "without spec.serviceAccountName that runs no plan", nil
	}
	triggered, err := plan.Triggered(&v.Version.Spec, []string{name})
	if err != nil {
		return run, changed + err.Error(), err
	}
	return kudo.PlanExecution{PlanName: triggered, UID: uuid.NewUUID(), Trigger: kudo.TriggerParametersFrom}, "", nil
}
