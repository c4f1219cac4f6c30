package userdata

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
)

// SecretType is the type of a Secret of user data. Cluster API expects it, and other readers do not look.
const SecretType = "cluster.x-k8s.io/secret"

// MaxBytes is the size of the largest user data. A Secret holds it under two keys.
const MaxBytes = corev1.MaxSecretSize/2 - 1024

// Options says how to render a profile.
type Options struct {
	// Config is Bootstrap or Provisioning, which is the default.
	Config string
	// MaxBytes, if not zero, refuses larger user data.
	MaxBytes int64
}

// Render returns the user data for a profile and a YAML map of values.
func Render(profile *planwright.OperatingSystemProfile, values string, o Options) ([]byte, error) {
	parsed, err := ParseValues(values)
	if err != nil {
		return nil, err
	}
	return render(profile, parsed, o)
}

func render(profile *planwright.OperatingSystemProfile, values *Values, o Options) ([]byte, error) {
	if o.MaxBytes < 0 {
		return nil, fmt.Errorf("maxBytes is %d, and must not be negative", o.MaxBytes)
	}
	m, err := describeMachine(&profile.Spec, cmp.Or(o.Config, Provisioning), values)
	if err != nil {
		return nil, fmt.Errorf("profile %s: %w", profile.Name, err)
	}
	encode := encodeCloudConfig
	if profile.Spec.ProvisioningUtility == planwright.Ignition {
		encode = encodeIgnition
	}
	data, err := encode(m)
	switch size := int64(len(data)); {
	case err != nil:
		return nil, fmt.Errorf("profile %s: %w", profile.Name, err)
	case o.MaxBytes > 0 && size > o.MaxBytes:
		return nil, fmt.Errorf("profile %s: the user data is %d bytes, and maxBytes is %d: shorten the values or the profile, or raise maxBytes if the provider takes more", profile.Name, size, o.MaxBytes)
	case size > MaxBytes:
		return nil, fmt.Errorf("profile %s: the user data is %d bytes, and a Secret has room for %d", profile.Name, size, MaxBytes)
	}
	return data, nil
}

// SecretData returns the content of a Secret of user data. Cluster API reads "value"
// and "format"; KubeVirt and Metal3 read "userData".
func SecretData(profile *planwright.OperatingSystemProfile, values string, o Options) (map[string][]byte, error) {
	data, err := Render(profile, values, o)
	if err != nil {
		return nil, err
	}
	format := "cloud-config"
	if profile.Spec.ProvisioningUtility == planwright.Ignition {
		format = "ignition"
	}
	return map[string][]byte{"value": data, "userData": data, "format": []byte(format)}, nil
}

// SecretLabels returns the labels by which Metal3 and Cluster API find a Secret of
// user data. It leaves reporting faulty values to SecretData.
func SecretLabels(values string) map[string]string {
	labels := map[string]string{"environment.metal3.io": "baremetal"}
	if parsed, err := ParseValues(values); err == nil && parsed.ClusterName != "" {
		labels["cluster.x-k8s.io/cluster-name"] = parsed.ClusterName
	}
	return labels
}

// Fingerprint returns ten hex digits that change whenever the user data would set a
// machine up differently. The credentials for joining are left out, so that a name
// built from it stays the same when they are rotated.
func Fingerprint(profile *planwright.OperatingSystemProfile, values string, o Options) (string, error) {
	parsed, err := ParseValues(values)
	if err != nil {
		return "", err
	}
	if parsed.Token != "" {
		parsed.Token = "000000.0000000000000000"
	}
	if parsed.BootstrapKubeconfig != "" {
		parsed.BootstrapKubeconfig = "kind: Config"
	}
	data, err := render(profile, parsed, Options{Config: o.Config})
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:5]), nil
}
