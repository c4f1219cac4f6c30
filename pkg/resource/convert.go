package resource

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"planwright.dev/planwright/internal/nested"
)

// Convert rewrites a manifest of an API that Kubernetes has removed for the
// API that succeeded it, and returns warnings that say so. The old API's
// defaults are written out where the new one's differ. Any other manifest is
// returned as it is. The argument is not modified.
func Convert(manifest map[string]any) (map[string]any, []string, error) {
	from, kind := nested.String(manifest, "apiVersion"), nested.String(manifest, "kind")
	next, removed := successors[removedAPI{from, kind}]
	if !removed {
		return manifest, nil, nil
	}
	c := &conversion{obj: nested.AsMap(nested.Clone(manifest)), from: from}
	c.obj["apiVersion"] = next.apiVersion
	c.warn("%s was removed from Kubernetes, so it is applied as %s", from, next.apiVersion)
	if next.convert != nil {
		next.convert(c)
	}
	name := Describe(kind, "", nested.String(manifest, "metadata", "name"))
	if c.err != nil {
		return nil, nil, fmt.Errorf("%s cannot be converted from %s to %s: %w", name, from, next.apiVersion, c.err)
	}
	for i, warning := range c.warnings {
		c.warnings[i] = name + ": " + warning
	}
	return c.obj, c.warnings, nil
}

// A conversion is a manifest on its way to a newer API.
type conversion struct {
	obj      map[string]any
	from     string
	warnings []string
	err      error
}

func (c *conversion) warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

type removedAPI struct{ apiVersion, kind string }

type successor struct {
	apiVersion string
	// convert is nil where only the version's name changed.
	convert func(*conversion)
}

var successors = func() map[removedAPI]successor {
	all := map[removedAPI]successor{}
	add := func(kinds, from, to string, convert func(*conversion)) {
		for kind := range strings.FieldsSeq(kinds) {
			for old := range strings.FieldsSeq(from) {
				if !strings.Contains(old, "/") {
					group, _, _ := strings.Cut(to, "/")
					old = group + "/" + old
				}
				all[removedAPI{old, kind}] = successor{to, convert}
			}
		}
	}
	add("Deployment", "extensions/v1beta1 v1beta1 v1beta2", "apps/v1", convertDeployment)
	add("DaemonSet", "extensions/v1beta1 v1beta2", "apps/v1", convertOnDeleteWorkload)
	add("StatefulSet", "v1beta1 v1beta2", "apps/v1", convertOnDeleteWorkload)
	add("ReplicaSet", "extensions/v1beta1 v1beta2", "apps/v1", convertWorkload)
	add("ControllerRevision", "v1beta1 v1beta2", "apps/v1", nil)
	add("CronJob", "v1beta1 v2alpha1", "batch/v1", nil)
	add("PodDisruptionBudget", "v1beta1", "policy/v1", convertDisruptionBudget)
	add("HorizontalPodAutoscaler", "v2beta1", "autoscaling/v2", convertAutoscaler)
	add("HorizontalPodAutoscaler", "v2beta2", "autoscaling/v2", convertScaleTarget)
	add("Ingress", "extensions/v1beta1 v1beta1", "networking.k8s.io/v1", convertIngress)
	add("IngressClass", "v1beta1", "networking.k8s.io/v1", nil)
	add("NetworkPolicy", "extensions/v1beta1", "networking.k8s.io/v1", nil)
	add("EndpointSlice", "v1beta1", "discovery.k8s.io/v1", convertEndpointSlice)
	add("Role ClusterRole", "v1alpha1 v1beta1", "rbac.authorization.k8s.io/v1", nil)
	add("RoleBinding ClusterRoleBinding", "v1alpha1 v1beta1", "rbac.authorization.k8s.io/v1", convertBinding)
	add("CustomResourceDefinition", "v1beta1", "apiextensions.k8s.io/v1", convertCRD)
	add("MutatingWebhookConfiguration ValidatingWebhookConfiguration", "v1beta1", "admissionregistration.k8s.io/v1", convertWebhooks)
	add("ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding", "v1alpha1 v1beta1", "admissionregistration.k8s.io/v1", nil)
	add("APIService", "v1beta1", "apiregistration.k8s.io/v1", nil)
	add("PriorityClass", "v1alpha1 v1beta1", "scheduling.k8s.io/v1", nil)
	add("StorageClass CSIDriver CSINode", "v1beta1", "storage.k8s.io/v1", nil)
	add("VolumeAttachment CSIStorageCapacity", "v1alpha1 v1beta1", "storage.k8s.io/v1", nil)
	add("Lease", "v1beta1", "coordination.k8s.io/v1", nil)
	add("RuntimeClass", "v1alpha1 v1beta1", "node.k8s.io/v1", convertRuntimeClass)
	add("Event", "v1beta1", "events.k8s.io/v1", nil)
	add("CertificateSigningRequest", "v1beta1", "certificates.k8s.io/v1", convertSigningRequest)
	add("FlowSchema", "v1alpha1 v1beta1 v1beta2 v1beta3", "flowcontrol.apiserver.k8s.io/v1", nil)
	add("PriorityLevelConfiguration", "v1alpha1 v1beta1 v1beta2 v1beta3", "flowcontrol.apiserver.k8s.io/v1", convertPriorityLevel)
	return all
}()

// setDefault sets a field that is absent or blank.
func setDefault(m map[string]any, field string, value any) {
	if m != nil && (isHollow(m[field]) || m[field] == "") {
		m[field] = value
	}
}

// move takes a field out of one map and, if it was set, puts it under fields in another.
func move(from map[string]any, field string, to map[string]any, fields ...string) {
	value := from[field]
	delete(from, field)
	if value != nil {
		fieldPath(fields...).set(to, value)
	}
}

// convertWorkload writes out the selector and labels that the oldest APIs took from the pod template.
func convertWorkload(c *conversion) {
	podLabels := nested.Map(c.obj, "spec", "template", "metadata", "labels")
	if c.from == "apps/v1beta2" || len(podLabels) == 0 {
		return
	}
	setDefault(nested.Map(c.obj, "spec"), "selector", map[string]any{"matchLabels": nested.Clone(podLabels)})
	setDefault(nested.Map(c.obj, "metadata"), "labels", nested.Clone(podLabels))
}

func convertDeployment(c *conversion) {
	convertWorkload(c)
	spec := nested.EnsureMap(c.obj, "spec")
	delete(spec, "rollbackTo")
	switch c.from {
	case "apps/v1beta1":
		setDefault(spec, "revisionHistoryLimit", int64(2))
	case "extensions/v1beta1":
		setDefault(spec, "revisionHistoryLimit", int64(math.MaxInt32))
		setDefault(spec, "progressDeadlineSeconds", int64(math.MaxInt32))
		if nested.String(spec, "strategy", "type") != "Recreate" {
			rollingUpdate := nested.EnsureMap(spec, "strategy", "rollingUpdate")
			setDefault(rollingUpdate, "maxUnavailable", int64(1))
			setDefault(rollingUpdate, "maxSurge", int64(1))
		}
	}
}

// convertOnDeleteWorkload is for the kinds that at first did not roll out changes by default.
func convertOnDeleteWorkload(c *conversion) {
	convertWorkload(c)
	delete(nested.Map(c.obj, "spec"), "templateGeneration")
	if c.from != "apps/v1beta2" {
		setDefault(nested.EnsureMap(c.obj, "spec", "updateStrategy"), "type", "OnDelete")
	}
}

// An empty selector meant no pod, and now means every pod. No selector still means none.
func convertDisruptionBudget(c *conversion) {
	spec := nested.Map(c.obj, "spec")
	if isHollow(nested.Value(spec, "selector", "matchLabels")) && isHollow(nested.Value(spec, "selector", "matchExpressions")) {
		delete(spec, "selector")
	}
}

// convertScaleTarget follows a workload to the API that it is converted to.
func convertScaleTarget(c *conversion) {
	target := nested.Map(c.obj, "spec", "scaleTargetRef")
	switch nested.String(target, "apiVersion") {
	case "extensions/v1beta1", "apps/v1beta1", "apps/v1beta2":
		target["apiVersion"] = "apps/v1"
	}
}

func convertAutoscaler(c *conversion) {
	convertScaleTarget(c)
	for _, metric := range nested.Maps(c.obj, "spec", "metrics") {
		for _, field := range []string{"resource", "containerResource", "pods", "object", "external"} {
			source := nested.Map(metric, field)
			if source == nil {
				continue
			}
			move(source, "target", source, "describedObject")
			move(source, "metricName", source, "metric", "name")
			move(source, "selector", source, "metric", "selector")
			move(source, "metricSelector", source, "metric", "selector")
			target := nested.EnsureMap(source, "target")
			// The last one that is set decides the type.
			for _, t := range []struct{ old, field, targetType string }{
				{"targetValue", "value", "Value"},
				{"targetAverageValue", "averageValue", "AverageValue"},
				{"averageValue", "averageValue", "AverageValue"},
				{"targetAverageUtilization", "averageUtilization", "Utilization"},
			} {
				if source[t.old] != nil {
					target["type"] = t.targetType
				}
				move(source, t.old, target, t.field)
			}
		}
	}
}

func convertIngress(c *conversion) {
	spec := nested.Map(c.obj, "spec")
	move(spec, "backend", spec, "defaultBackend")
	convertBackend(nested.Map(spec, "defaultBackend"))
	for _, rule := range nested.Maps(spec, "rules") {
		for _, route := range nested.Maps(rule, "http", "paths") {
			setDefault(route, "pathType", "ImplementationSpecific")
			convertBackend(nested.Map(route, "backend"))
		}
	}
}

func convertBackend(backend map[string]any) {
	portField := "name"
	if isNumber(backend["servicePort"]) {
		portField = "number"
	}
	move(backend, "serviceName", backend, "service", "name")
	move(backend, "servicePort", backend, "service", "port", portField)
}

func convertEndpointSlice(c *conversion) {
	for _, endpoint := range nested.Maps(c.obj, "endpoints") {
		topology := nested.Map(endpoint, "topology")
		delete(endpoint, "topology")
		move(topology, "kubernetes.io/hostname", endpoint, "nodeName")
		move(topology, "topology.kubernetes.io/zone", endpoint, "zone")
		if len(topology) > 0 {
			c.warn("an endpoint's topology other than its node and zone has no successor and was left out")
		}
	}
}

// In v1alpha1 a subject had an apiVersion, and the user "*" meant everybody who is logged in.
func convertBinding(c *conversion) {
	if !strings.HasSuffix(c.from, "/v1alpha1") {
		return
	}
	for _, subject := range nested.Maps(c.obj, "subjects") {
		delete(subject, "apiVersion")
		if subject["kind"] == "User" && subject["name"] == "*" {
			subject["kind"], subject["name"] = "Group", "system:authenticated"
		}
	}
}

func convertWebhooks(c *conversion) {
	uses := map[string]int{}
	for _, webhook := range nested.Maps(c.obj, "webhooks") {
		setDefault(webhook, "failurePolicy", "Ignore")
		setDefault(webhook, "matchPolicy", "Exact")
		setDefault(webhook, "timeoutSeconds", int64(30))
		setDefault(webhook, "admissionReviewVersions", []any{"v1beta1"})
		name := nested.String(webhook, "name")
		if effects := webhook["sideEffects"]; effects != "None" && effects != "NoneOnDryRun" {
			webhook["sideEffects"] = "NoneOnDryRun"
			c.warn("webhook %s is declared to have no side effects on a dry run, and will be called for one", name)
		}
		if uses[name]++; uses[name] > 1 {
			webhook["name"] = fmt.Sprintf("%d.%s", uses[name], name)
			c.warn("a further webhook named %s is now %s, as names must differ", name, webhook["name"])
		}
	}
}

func convertRuntimeClass(c *conversion) {
	spec := nested.Map(c.obj, "spec")
	delete(c.obj, "spec")
	move(spec, "runtimeHandler", c.obj, "handler")
	move(spec, "overhead", c.obj, "overhead")
	move(spec, "scheduling", c.obj, "scheduling")
}

func convertSigningRequest(c *conversion) {
	spec := nested.Map(c.obj, "spec")
	setDefault(spec, "usages", []any{"digital signature", "key encipherment"})
	if signer := nested.String(spec, "signerName"); signer == "" || signer == "kubernetes.io/legacy-unknown" {
		c.err = errors.New("the legacy signer is gone; set spec.signerName to the signer that is to issue the certificate")
	}
}

func convertPriorityLevel(c *conversion) {
	limited := nested.Map(c.obj, "spec", "limited")
	move(limited, "assuredConcurrencyShares", limited, "nominalConcurrencyShares")
	if isZero(limited["nominalConcurrencyShares"]) {
		delete(limited, "nominalConcurrencyShares") // Zero meant the default, and now means zero.
	}
}
