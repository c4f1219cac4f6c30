package userdata

import (
	"embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"

	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
)

//go:embed defaults
var defaultFiles embed.FS

// defaultParts lists the files in defaults/ whose configurations each default adds to its own.
var defaultParts = []struct {
	name  string
	parts []string
}{
	{"osp-debian", []string{"node", "containerd", "apt"}},
	{"osp-flatcar", []string{"node"}},
	{"osp-rockylinux", []string{"node", "containerd"}},
	{"osp-ubuntu", []string{"node", "containerd", "apt"}},
}

// defaults are shared, and must not be modified.
var defaults = sync.OnceValue(func() []*planwright.OperatingSystemProfile {
	var profiles []*planwright.OperatingSystemProfile
	for _, entry := range defaultParts {
		profile := readEmbedded[planwright.OperatingSystemProfile](entry.name)
		config := &profile.Spec.ProvisioningConfig
		for _, name := range entry.parts {
			part := readEmbedded[planwright.ProfileConfig](name)
			*config = withRuntime(*config, planwright.ContainerRuntime{Files: part.Files, Templates: part.Templates})
			config.Units = append(config.Units, part.Units...)
			config.SupportedContainerRuntimes = append(config.SupportedContainerRuntimes, part.SupportedContainerRuntimes...)
		}
		profiles = append(profiles, profile)
	}
	return profiles
})

// readEmbedded panics on a fault, which is one in the build and fails every test.
func readEmbedded[T any](name string) *T {
	out := new(T)
	data, err := defaultFiles.ReadFile("defaults/" + name + ".yaml")
	if err == nil {
		err = yaml.UnmarshalStrict(data, out)
	}
	if err != nil {
		panic(fmt.Sprintf("embedded profile %s: %v", name, err))
	}
	return out
}

func findDefault(name string) *planwright.OperatingSystemProfile {
	i := slices.IndexFunc(defaults(), func(p *planwright.OperatingSystemProfile) bool { return p.Name == name })
	if i < 0 {
		return nil
	}
	return defaults()[i]
}

// Defaults returns a copy of every default profile, sorted by name.
func Defaults() []*planwright.OperatingSystemProfile {
	var profiles []*planwright.OperatingSystemProfile
	for _, profile := range defaults() {
		profiles = append(profiles, profile.DeepCopy())
	}
	return profiles
}

// Default returns a copy of the default profile of that name.
func Default(name string) (*planwright.OperatingSystemProfile, error) {
	if profile := findDefault(name); profile != nil {
		return profile.DeepCopy(), nil
	}
	var names []string
	for _, profile := range defaults() {
		names = append(names, profile.Name)
	}
	return nil, fmt.Errorf("profile %q is not one of the defaults (%s)", name, strings.Join(names, ", "))
}

// IsDefault reports whether a default profile has that name.
func IsDefault(name string) bool {
	return findDefault(name) != nil
}

// MatchesDefault reports whether a profile has a default's name and its spec.
func MatchesDefault(profile *planwright.OperatingSystemProfile) bool {
	embedded := findDefault(profile.Name)
	return embedded != nil && equality.Semantic.DeepEqual(embedded.Spec, profile.Spec)
}
