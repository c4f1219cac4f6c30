package userdata

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Labels is NodeLabels as the kubelet's --node-labels takes them.
func (v *Values) Labels() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(v.NodeLabels)) {
		pairs = append(pairs, key+"="+v.NodeLabels[key])
	}
	return strings.Join(pairs, ",")
}

// Taints is NodeTaints, taken apart.
func (v *Values) Taints() []corev1.Taint {
	taints := make([]corev1.Taint, len(v.NodeTaints))
	for i, text := range v.NodeTaints {
		pair, effect, _ := strings.Cut(text, ":")
		key, value, _ := strings.Cut(pair, "=")
		taints[i] = corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
	}
	return taints
}

// KubeletPatch holds the fields of a KubeletConfiguration that the values set.
func (v *Values) KubeletPatch() map[string]any {
	patch := map[string]any{
		"clusterDNS": v.ClusterDNSIPs, "featureGates": v.KubeletFeatureGates, "maxPods": v.MaxPods,
		"kubeReserved": v.KubeReserved, "systemReserved": v.SystemReserved, "evictionHard": v.EvictionHard,
		"containerLogMaxSize": v.ContainerLogMaxSize, "containerLogMaxFiles": v.ContainerLogMaxFiles,
		"imageGCHighThresholdPercent": v.ImageGCHighThresholdPercent, "imageGCLowThresholdPercent": v.ImageGCLowThresholdPercent,
	}
	maps.DeleteFunc(patch, func(_ string, value any) bool { return reflect.ValueOf(value).IsZero() })
	if v.ImageMinimumGCAge != 0 {
		patch["imageMinimumGCAge"] = v.ImageMinimumGCAge.String()
	}
	if v.ImageMaximumGCAge != 0 {
		patch["imageMaximumGCAge"] = v.ImageMaximumGCAge.String()
	}
	maps.Copy(patch, v.KubeletConfig)
	return patch
}

func isLabel(key, value string) bool {
	return len(validation.IsQualifiedName(key)) == 0 && len(validation.IsValidLabelValue(value)) == 0
}

const labelRules = "of letters, digits and - _ . with at most 63 characters each, the key after an optional DOMAIN/"

func checkLabels(labels map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if !isLabel(key, labels[key]) {
			return errors.New("each of values.nodeLabels must be a key and a value " + labelRules)
		}
		if !kubeletMaySet(key) {
			return fmt.Errorf("values.nodeLabels has %s, with which the kubelet refuses to start: use a key under node.kubernetes.io or a domain of your own", key)
		}
	}
	return nil
}

// kubeletLabels are the labels in Kubernetes' own domains that a kubelet may set.
var kubeletLabels = []string{
	corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable, corev1.LabelTopologyZone, corev1.LabelTopologyRegion,
	"failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region",
	"beta.kubernetes.io/instance-type", "beta.kubernetes.io/os", "beta.kubernetes.io/arch",
}

func kubeletMaySet(label string) bool {
	domain, _, qualified := strings.Cut(label, "/")
	under := func(parent string) bool { return strings.HasSuffix("."+domain, "."+parent) }
	reserved := qualified && (under("kubernetes.io") || under("k8s.io"))
	return !reserved || under(corev1.LabelNamespaceSuffixNode) || under(corev1.LabelNamespaceSuffixKubelet) || slices.Contains(kubeletLabels, label)
}

func checkTaints(taints []corev1.Taint) error {
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	for i, taint := range taints {
		if !isLabel(taint.Key, taint.Value) || !slices.Contains(effects, taint.Effect) {
			return fmt.Errorf("item %d of values.nodeTaints must be KEY[=VALUE]:EFFECT, with NoSchedule, PreferNoSchedule or NoExecute, and a key and a value %s", i+1, labelRules)
		}
		if slices.ContainsFunc(taints[:i], func(earlier corev1.Taint) bool { return earlier.MatchTaint(&taint) }) {
			return fmt.Errorf("item %d of values.nodeTaints repeats an earlier key and effect, which the API server refuses: remove one", i+1)
		}
	}
	return nil
}
