package resource

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// A takeover edits a copy of an object's managedFields, moving fields into our
// set. Our next apply then removes those that it does not hold.
type takeover struct {
	managers managers
	taken    fieldSet
	// parked are fields that become ours too, but out of reach of an apply.
	parked fieldSet
}

func newTakeover(live *unstructured.Unstructured) *takeover {
	t := &takeover{managers: managersOf(live), taken: fieldSet{}, parked: fieldSet{}}
	for i, m := range t.managers {
		t.managers[i] = nested.AsMap(nested.Clone(map[string]any(m)))
	}
	return t
}

func (t *takeover) take(from manager, paths ...path) {
	for _, p := range paths {
		t.taken.add(from.fields().cut(p))
	}
}

func (t *takeover) park(from manager, paths []path) {
	for _, p := range paths {
		t.parked.add(from.fields().cut(p))
	}
}

// takeAllBut takes everything from a manager except the given paths.
func (t *takeover) takeAllBut(from manager, paths ...path) {
	left := fieldSet{}
	for _, p := range paths {
		left.add(from.fields().cut(p))
	}
	t.taken.add(from.fields())
	from["fieldsV1"] = map[string]any(left)
}

// takeFromAll takes a field from every manager, and also if it has none, as a default has not.
func (t *takeover) takeFromAll(fields ...string) {
	for _, m := range t.managers {
		if !m.isOurs() {
			t.take(m, fieldPath(fields...))
		}
	}
	node := map[string]any(t.taken)
	for _, field := range fields {
		node = nested.EnsureMap(node, "f:"+field)
	}
}

// result returns the edited managedFields.
func (t *takeover) result(apiVersion string) managers {
	entry := func(operation metav1.ManagedFieldsOperationType, fields map[string]any) manager {
		return manager{"manager": FieldManager, "operation": string(operation), "apiVersion": apiVersion, "fieldsType": "FieldsV1", "fieldsV1": fields}
	}
	ours := entry(metav1.ManagedFieldsOperationApply, map[string]any{})
	var out managers
	if len(t.parked) > 0 {
		out = append(out, entry(metav1.ManagedFieldsOperationUpdate, t.parked))
	}
	for _, m := range t.managers {
		if m.isOurs() {
			ours = m
		} else if len(m.fields()) > 0 {
			out = append(out, m)
		}
	}
	fieldSet(nested.EnsureMap(ours, "fieldsV1")).add(t.taken)
	return append(out, ours)
}

// leftovers picks the fields that the apply is to remove although they are not ours.
func (u update) leftovers(live *unstructured.Unstructured) *takeover {
	t := newTakeover(live)
	manifest := expected(normalize(u.desired), live, t.managers)
	for _, m := range t.managers {
		switch {
		case m.isOurs() || m.subresource() != "":
		case u.adopt && isEarlierApplier(m) && isStorage(live):
			t.take(m, applierMarks...)
			t.take(m, fieldPath("metadata", "ownerReferences"))
		case u.adopt && isEarlierApplier(m):
			t.park(m, twins(m, normalize(u.desired), live))
			t.takeAllBut(m, neverAdopted...)
		case m.name() == FieldManager && isStorage(live):
			t.take(m, fieldPath("metadata"))
		case m.name() == FieldManager:
			// Our own name on a plain patch is Mark, parked twins, or RetainClaims for a deletion that did not happen.
			t.takeAllBut(m, twins(m, normalize(u.desired), live)...)
		case m.isKubectl() && (u.repair || u.adopt) && !toleratesAdditions(live):
			t.take(m, additions(m, manifest, live)...)
		}
	}
	if field := abandonedRollingUpdate(manifest, live); field != "" {
		t.takeFromAll("spec", field, "rollingUpdate")
	}
	for _, spec := range podSpecs {
		// The server copies serviceAccountName to its old name, and would copy it back.
		name, alias := spec.with(step{field: "serviceAccountName"}), spec.with(step{field: "serviceAccount"})
		if name.get(live.Object) != nil && isZero(name.get(manifest.Object)) && alias.get(manifest.Object) == nil &&
			(name.get(manifest.Object) != nil || t.managers.stillOurs(name, live) || t.taken.owns(name)) {
			t.takeFromAll(alias.fields()...)
		}
	}
	return t
}

var podSpecs = []path{fieldPath("spec", "template", "spec"), fieldPath("spec", "jobTemplate", "spec", "template", "spec")}

func annotationPath(key string) path { return fieldPath("metadata", "annotations", key) }

// applierMarks are annotations whose manager wrote the object as a whole: kubectl
// apply, KUDO under whatever name, or a tool that restored one of our objects.
var applierMarks = []path{
	annotationPath(corev1.LastAppliedConfigAnnotation),
	annotationPath(kudo.LastAppliedAnnotation),
	annotationPath(AppliedHashAnnotation),
}

var restartedAtPath = fieldPath("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt")

// neverAdopted are fields that a restore puts under its own manager, but that
// are not the applier's. Losing them would restart pods or skip a clean-up.
var neverAdopted = []path{
	restartedAtPath,
	annotationPath("deployment.kubernetes.io/revision"),
	fieldPath("metadata", "finalizers"),
	fieldPath("status"),
}

func isEarlierApplier(m manager) bool {
	switch m.name() {
	case "kubectl", "kubectl-create", "kubectl-client-side-apply", "kubectl-replace", "helm", firstApplyManager:
		return true
	}
	return slices.ContainsFunc(applierMarks, func(p path) bool { return m.fields().at(p) != nil })
}

// abandonedRollingUpdate names the field of spec whose strategy stops being
// RollingUpdate, if any. The settings that the server defaulted for it belong
// to nobody, so they would stay and make the new strategy invalid.
func abandonedRollingUpdate(manifest, live *unstructured.Unstructured) string {
	field := "updateStrategy"
	switch kindOf(live) {
	case deploymentKind:
		field = "strategy"
	case StatefulSetKind, daemonSetKind:
	default:
		return ""
	}
	wanted := nested.Map(manifest.Object, "spec", field)
	if isZero(wanted["type"]) || wanted["type"] == "RollingUpdate" || wanted["rollingUpdate"] != nil ||
		nested.Value(live.Object, "spec", field, "rollingUpdate") == nil {
		return ""
	}
	return field
}

// obstacles picks what others added next to the fields that the server refused:
// an edited port is a second port of the same name, and valueFrom excludes value.
func (u update) obstacles(live *unstructured.Unstructured, refusal error) *takeover {
	t := newTakeover(live)
	manifest := expected(normalize(u.desired), live, t.managers)
	for _, cause := range causesOf(refusal) {
		refused, err := parsePath(cause.Field)
		if err != nil || len(refused) < 2 {
			continue
		}
		around := refused[:len(refused)-1].fields()
		for _, m := range t.managers {
			if !m.isOurs() && m.subresource() == "" {
				t.take(m, slices.DeleteFunc(additions(m, manifest, live), func(p path) bool { return !p.within(around...) })...)
			}
		}
	}
	return t
}

// takeOver stores a takeover, unless it is empty, and returns the object as it then is.
func (c *Client) takeOver(ctx context.Context, kind Kind, live *unstructured.Unstructured, t *takeover) (*unstructured.Unstructured, error) {
	if len(t.taken) == 0 {
		return live, nil
	}
	return c.setManagers(ctx, kind, live, t.result(live.GetAPIVersion()))
}

// setManagers also removes the applied hash, so that the object does not pass
// for up to date if the apply that should follow never comes.
func (c *Client) setManagers(ctx context.Context, kind Kind, live *unstructured.Unstructured, all managers) (*unstructured.Unstructured, error) {
	return c.patch(ctx, kind, live, map[string]any{"metadata": map[string]any{
		"resourceVersion": live.GetResourceVersion(),
		"managedFields":   all,
		"annotations":     map[string]any{AppliedHashAnnotation: nil},
	}}, nil)
}
