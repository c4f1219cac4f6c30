package resource

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// HealthState says whether a step may go on.
type HealthState string

// The states. Only Failed is final.
const (
	Healthy     HealthState = "Healthy"
	Progressing HealthState = "Progressing"
	Failed      HealthState = "Failed"
)

// Health is an object's state. Unless that is Healthy, Message says what is
// being waited for or what went wrong. It does not name the object.
type Health struct {
	State   HealthState
	Message string
}

var healthy = Health{State: Healthy}

func waiting(format string, args ...any) Health {
	return Health{State: Progressing, Message: fmt.Sprintf(format, args...)}
}

func failed(format string, args ...any) Health {
	return Health{State: Failed, Message: fmt.Sprintf(format, args...)}
}

// HealthOf judges a live object: by its ready-when and failed-when annotations
// if it has them, and otherwise by the rule for its kind.
func HealthOf(live *unstructured.Unstructured) Health {
	if nested.Value(live.Object, "metadata", "deletionTimestamp") != nil {
		return waiting("it is being deleted")
	}
	readyWhen, failedWhen := setting(live, kudo.ReadyWhenAnnotation), setting(live, kudo.FailedWhenAnnotation)
	if readyWhen == "" && failedWhen == "" {
		return healthByKind(live)
	}
	if isStale(live.Object) {
		return unobserved(live.Object)
	}
	if failedWhen != "" {
		switch result := evaluate(kudo.FailedWhenAnnotation, failedWhen, live); result.State {
		case Healthy:
			return failed("failed-when is true: %s", oneLine(failedWhen))
		case Failed:
			return result
		case Progressing:
		}
	}
	byKind := healthByKind(live)
	if readyWhen == "" {
		return byKind
	}
	result := evaluate(kudo.ReadyWhenAnnotation, readyWhen, live)
	if result.State == Progressing && byKind.State == Failed {
		return byKind // A failed Job will never get ready.
	}
	return result
}

var healthRules = map[schema.GroupKind]func(obj map[string]any) Health{
	deploymentKind:  observed(deploymentHealth),
	StatefulSetKind: observed(statefulSetHealth),
	daemonSetKind:   observed(daemonSetHealth),
	replicaSetKind:  observed(replicaSetHealth),
	rcKind:          observed(replicaSetHealth),
	instanceKind:    instanceHealth,
	JobKind:         jobHealth,
	PodKind:         podHealth,
	serviceKind:     serviceHealth,
	NamespaceKind:   namespaceHealth,
	CRDKind:         crdHealth,
}

func healthByKind(live *unstructured.Unstructured) Health {
	kind := kindOf(live)
	if rule, ok := healthRules[kind]; ok {
		return rule(live.Object)
	}
	// A custom kind's group has a dot. The remaining built-in kinds are healthy
	// once they exist: a claim may not bind until a later step has made its pod.
	if !strings.Contains(kind.Group, ".") || live.Object["status"] == nil {
		return healthy
	}
	if isStale(live.Object) {
		return unobserved(live.Object)
	}
	result, err := status.Compute(live)
	switch {
	case err != nil || result.Status == status.CurrentStatus:
		return healthy // An error means a status that follows no convention, and so says nothing.
	case result.Status == status.FailedStatus:
		return failed("it is stalled%s", conditionOf(live.Object, "Stalled").detail())
	case conditionOf(live.Object, "Reconciling").isTrue():
		return waiting("it is reconciling%s", conditionOf(live.Object, "Reconciling").detail())
	}
	return waiting("its Ready condition is not True%s", conditionOf(live.Object, "Ready").detail())
}

// isStale reports whether the status says that it describes an earlier spec.
func isStale(obj map[string]any) bool {
	generation := nested.Int(obj, "metadata", "generation")
	for _, holder := range []map[string]any{nested.Map(obj, "status"), conditionOf(obj, "Ready")} {
		if seen, ok := holder["observedGeneration"].(int64); ok && seen < generation {
			return true
		}
	}
	return false
}

func unobserved(obj map[string]any) Health {
	return waiting("its controller has not yet seen generation %d", nested.Int(obj, "metadata", "generation"))
}

// observed applies a rule only to a status that describes the current spec.
func observed(rule func(map[string]any) Health) func(map[string]any) Health {
	return func(obj map[string]any) Health {
		if nested.Int(obj, "status", "observedGeneration") < max(1, nested.Int(obj, "metadata", "generation")) {
			return unobserved(obj)
		}
		return rule(obj)
	}
}

// A condition is an item of status.conditions, or nil.
type condition map[string]any

func conditionOf(obj map[string]any, conditionType string) condition {
	for _, item := range nested.AsList(nested.Value(obj, "status", "conditions")) {
		if nested.AsMap(item)["type"] == conditionType {
			return nested.AsMap(item)
		}
	}
	return nil
}

func (c condition) isTrue() bool  { return c["status"] == "True" }
func (c condition) isFalse() bool { return c["status"] == "False" }

// detail returns ": REASON: MESSAGE", leaving out whichever is blank.
func (c condition) detail() string {
	var detail string
	for _, field := range []string{"reason", "message"} {
		if value := oneLine(nested.String(c, field)); value != "" {
			detail += ": " + value
		}
	}
	return detail
}

// maxDetail bounds, in characters, what a message quotes from an object.
const maxDetail = 400

func oneLine(s string) string {
	line := []rune(strings.Join(strings.Fields(s), " "))
	if len(line) > maxDetail {
		return string(line[:maxDetail]) + "..."
	}
	return string(line)
}

func instanceHealth(obj map[string]any) Health {
	ready := conditionOf(obj, kudo.ConditionReady)
	generation := nested.Int(obj, "metadata", "generation")
	if ready == nil || max(nested.Int(ready, "observedGeneration"), nested.Int(obj, "status", "observedGeneration")) < generation || isStale(obj) {
		return unobserved(obj)
	}
	switch reason := ready["reason"]; {
	case reason == kudo.ReasonPlanInFatalError || reason == kudo.ReasonEditRefused:
		return failed("it is not Ready%s", ready.detail())
	case !ready.isTrue():
		return waiting("it is not Ready%s", ready.detail())
	}
	return healthy
}

func serviceHealth(obj map[string]any) Health {
	spec := nested.Map(obj, "spec")
	switch {
	case spec["type"] == "ExternalName":
	case nested.String(spec, "clusterIP") == "":
		return waiting("it has no cluster IP yet")
	case spec["type"] == "LoadBalancer" && isHollow(spec["externalIPs"]) && isHollow(nested.Value(obj, "status", "loadBalancer", "ingress")):
		return waiting("its load balancer has no address yet")
	}
	return healthy
}

func namespaceHealth(obj map[string]any) Health {
	if nested.String(obj, "status", "phase") != "Active" {
		return waiting("it is not Active")
	}
	return healthy
}

func crdHealth(obj map[string]any) Health {
	if conditionOf(obj, "Established").isTrue() {
		return healthy
	}
	if names := conditionOf(obj, "NamesAccepted"); names.isFalse() {
		return waiting("its names are not accepted%s", names.detail())
	}
	return waiting("it is not Established yet")
}
