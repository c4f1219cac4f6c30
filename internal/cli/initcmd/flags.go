package initcmd

import (
	"fmt"
	"regexp"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"planwright.dev/planwright/internal/cli/env"
)

const (
	tagPattern   = `\w[\w.-]{0,127}`
	imagePattern = `([\w.-]+(:\d+)?/|\[[0-9a-fA-F:]+\](:\d+)?/)?[a-z0-9][a-z0-9._/-]*(:` + tagPattern + `)?(@[a-z0-9]+:[0-9a-f]{32,})?`
)

// exclusions lists, for a flag, those that make no sense beside it.
var exclusions = []struct {
	flag   string
	others []string
}{
	{"client-only", []string{"image", "version", "output", "crd-only", "upgrade", "verify", "replace-kudo", "wait"}},
	{"verify", []string{"upgrade", "dry-run", "replace-kudo", "output"}},
	{"image", []string{"version"}},
}

// controllerFlags describe the controller's pods. KUDO's scripts pass them even where none are installed.
var controllerFlags = []string{"image", "image-pull-policy", "version", "service-account"}

func (o *options) check(e *env.Env, flags *pflag.FlagSet) error {
	given := func(name string) bool { return flags.Lookup(name).Value.String() != flags.Lookup(name).DefValue }
	for _, exclusion := range exclusions {
		for _, other := range exclusion.others {
			if given(exclusion.flag) && given(other) {
				return fmt.Errorf("--%s cannot be combined with --%s", exclusion.flag, other)
			}
		}
	}
	switch o.controller.PullPolicy {
	case "", corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever:
	default:
		return fmt.Errorf("--image-pull-policy must be Always, IfNotPresent or Never, not %q", o.controller.PullPolicy)
	}
	if image := o.controller.Image; image != "" && !matches(imagePattern, image) {
		return fmt.Errorf("--image must have the form REGISTRY/NAME:TAG, with NAME in lower case, not %q", image)
	}
	if o.version != "" && !matches(tagPattern, o.version) {
		return fmt.Errorf("--version must be an image's tag, not %q", o.version)
	}
	if o.crdOnly || o.clientOnly {
		for _, name := range controllerFlags {
			if given(name) {
				e.Warnf("--%s has no effect, since this installs no controller", name)
			}
		}
	}
	return nil
}

func matches(pattern, text string) bool {
	return regexp.MustCompile("^" + pattern + "$").MatchString(text)
}
