package userdata

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
)

// The two configurations of a profile, as Options.Config names them.
const (
	Bootstrap    = "bootstrap"
	Provisioning = "provisioning"
)

// file is a file for the machine, rendered.
type file struct {
	path     string
	mode     int
	encoding string
	content  string
}

// machine is what the user data sets up, in no particular format.
type machine struct {
	osName  string
	files   []file
	units   []planwright.Unit
	modules planwright.CloudInitModules
	values  *Values
}

// describeMachine renders one of the profile's configurations.
func describeMachine(spec *planwright.OperatingSystemProfileSpec, stage string, values *Values) (*machine, error) {
	config, err := selectConfig(spec, stage, values)
	if err != nil {
		return nil, err
	}
	files, err := renderFiles(config, values)
	if err != nil {
		return nil, err
	}
	if values.MachineName != "" {
		files = append(files, file{path: "/etc/machine-name", mode: 0o644, content: values.MachineName + "\n"})
	}
	if stage == Provisioning && values.ContainerRuntime == containerd {
		files = append(files, registryFiles(values)...)
	}
	m := &machine{osName: spec.OSName, files: files, units: config.Units, values: values}
	if config.Modules != nil {
		m.modules = *config.Modules
	}
	return m, nil
}

// selectConfig returns the named configuration, with the chosen container runtime's part merged in.
func selectConfig(spec *planwright.OperatingSystemProfileSpec, stage string, values *Values) (planwright.ProfileConfig, error) {
	var config planwright.ProfileConfig
	switch stage {
	case Bootstrap:
		config = spec.BootstrapConfig
	case Provisioning:
		config = spec.ProvisioningConfig
	default:
		return config, fmt.Errorf("config is %q, and must be %s or %s", stage, Bootstrap, Provisioning)
	}
	if len(config.Files)+len(config.Units)+len(config.SupportedContainerRuntimes) == 0 && config.Modules == nil {
		return config, fmt.Errorf("its %sConfig is empty: choose the other config", stage)
	}
	if values.CloudProviderName != "" {
		name := func(p planwright.CloudProvider) string { return p.Name }
		if _, err := choose(spec.SupportedCloudProviders, name, "cloudProviderName", values.CloudProviderName); err != nil {
			return config, err
		}
	}
	name := func(r planwright.ContainerRuntime) string { return r.Name }
	runtime, err := choose(config.SupportedContainerRuntimes, name, "containerRuntime", values.ContainerRuntime)
	return withRuntime(config, runtime), err
}

// choose finds the option that a value names. With no options, any value will do.
func choose[T any](options []T, nameOf func(T) string, key, value string) (none T, _ error) {
	var names []string
	for _, option := range options {
		if nameOf(option) == value {
			return option, nil
		}
		names = append(names, nameOf(option))
	}
	if len(names) > 0 {
		return none, fmt.Errorf("values.%s must be one of %s", key, strings.Join(names, ", "))
	}
	return none, nil
}

func withRuntime(config planwright.ProfileConfig, runtime planwright.ContainerRuntime) planwright.ProfileConfig {
	templates := map[string]string{}
	maps.Copy(templates, runtime.Templates)
	maps.Copy(templates, config.Templates)
	config.Templates = templates
	config.Files = lastOfEach(slices.Concat(config.Files, runtime.Files), func(f planwright.File) string { return f.Path })
	return config
}

// lastOfEach keeps the last file of each path: the one that a machine would be left with.
func lastOfEach[T any](files []T, pathOf func(T) string) []T {
	last := make(map[string]int, len(files))
	for i, f := range files {
		last[pathOf(f)] = i
	}
	kept := make([]T, 0, len(last))
	for i, f := range files {
		if last[pathOf(f)] == i {
			kept = append(kept, f)
		}
	}
	return kept
}

// modeOf reads a file's decimal permissions as octal.
func modeOf(f planwright.File) (int, error) {
	mode, err := strconv.ParseUint(strconv.Itoa(int(cmp.Or(f.Permissions, 644))), 8, 12)
	owner, others := mode>>6&7, (mode>>3|mode)&7
	// YAML reads 0644 as 420, which would pass for the mode r---w----.
	if err != nil || owner&4 == 0 || others&^owner != 0 {
		return 0, fmt.Errorf("file %s has permissions %d: write a mode such as 644 or 755, with no leading zero, that lets the owner read and gives nobody more than the owner", f.Path, f.Permissions)
	}
	return int(mode), nil
}

func inlineOf(f planwright.File) planwright.InlineContent {
	if f.Content.Inline == nil {
		return planwright.InlineContent{}
	}
	return *f.Content.Inline
}
