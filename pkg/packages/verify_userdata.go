package packages

import (
	"errors"

	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/render"
	"planwright.dev/planwright/pkg/userdata"
)

// sampleValues satisfy every default profile.
const sampleValues = `{kubeVersion: v1.34.0, serverURL: api.example.com, token: aaaaaa.aaaaaaaaaaaaaaaa,
  caCertHash: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}`

// profile stands an empty profile in for one that only a cluster has.
func (t *trial) profile(name string) (*planwright.OperatingSystemProfile, error) {
	if userdata.IsDefault(name) {
		return userdata.Default(name)
	}
	t.addf(lint, OperatorFile, 0, "profile %q is not a default, so it was not tried; use `profile render`", name)
	empty := planwright.ProfileConfig{Modules: &planwright.CloudInitModules{}}
	return &planwright.OperatingSystemProfile{Spec: planwright.OperatingSystemProfileSpec{BootstrapConfig: empty, ProvisioningConfig: empty}}, nil
}

// replaceValues gives a UserData task sample values if it refused its own and they
// hold a placeholder, which is no token or hash. The rest of the plan can then be tried.
func (t *trial) replaceValues(err *render.StepError) bool {
	name := t.spec.Task(err.Task).Spec.Values
	if !errors.As(err, new(userdata.RefusedError)) || !t.readsPlaceholder(name) || t.version.Spec.Templates[name] == sampleValues {
		return false
	}
	t.version.Spec.Templates[name] = sampleValues
	t.compiled = render.Compile(t.version)
	return true
}
