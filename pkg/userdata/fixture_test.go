package userdata

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"planwright.dev/planwright/internal/userdatatest"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
)

const (
	setupScript = "/opt/bin/planwright-node-setup"
	joinConfig  = "/etc/planwright/join.yaml"
)

var utilities = []planwright.ProvisioningUtility{planwright.CloudInit, planwright.Ignition}

// custom returns a profile whose provisioningConfig is the given YAML.
func custom(t *testing.T, config string) *planwright.OperatingSystemProfile {
	t.Helper()
	profile := &planwright.OperatingSystemProfile{Spec: planwright.OperatingSystemProfileSpec{OSName: "debian", Version: "v1.0.0"}}
	profile.Name = "custom"
	if err := yaml.UnmarshalStrict([]byte(config), &profile.Spec.ProvisioningConfig); err != nil {
		t.Fatal(err)
	}
	return profile
}

// oneFile returns a profile that writes the template to /file.
func oneFile(t *testing.T, template string) *planwright.OperatingSystemProfile {
	t.Helper()
	profile := custom(t, "files: [{path: /file}]")
	profile.Spec.ProvisioningConfig.Files[0].Content.Inline = &planwright.InlineContent{Data: template}
	return profile
}

func mustRender(t *testing.T, profile *planwright.OperatingSystemProfile, values string) userdatatest.Machine {
	t.Helper()
	data, err := Render(profile, values, Options{})
	if err != nil {
		t.Fatalf("%v\nvalues: %s", err, values)
	}
	return userdatatest.Read(t, data)
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	switch {
	case want == "" && err != nil:
		t.Errorf("unexpected error: %v", err)
	case want != "" && (err == nil || !strings.Contains(err.Error(), want)):
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}
