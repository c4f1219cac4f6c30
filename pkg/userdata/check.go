package userdata

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/api/equality"

	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
)

var (
	unitName   = regexp.MustCompile(`^\w[\w:.@\\-]*\.(service|socket|device|mount|automount|swap|target|path|timer|slice|scope|network|netdev|link)$`)
	dropInName = regexp.MustCompile(`^[^/]+\.conf$`)
)

// Digest identifies a spec's content, whatever its version says.
func Digest(spec *planwright.OperatingSystemProfileSpec) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(spec) // What was decoded from JSON encodes again.
	return "sha256:" + hex.EncodeToString(hash.Sum(nil))
}

// Check says why a profile may not be stored, if so. On create, old is nil.
func Check(old, updated *planwright.OperatingSystemProfile) error {
	if old != nil && equality.Semantic.DeepEqual(old.Spec, updated.Spec) {
		return nil
	}
	return errors.Join(
		checkVersion(old, updated),
		checkUtility(updated.Spec.ProvisioningUtility),
		checkConfig("bootstrapConfig", updated.Spec.BootstrapConfig),
		checkConfig("provisioningConfig", updated.Spec.ProvisioningConfig),
	)
}

// Warnings tells whoever edits a default's spec that the edit will not last.
func Warnings(old, updated *planwright.OperatingSystemProfile) []string {
	if !IsDefault(updated.Name) || MatchesDefault(updated) || old != nil && equality.Semantic.DeepEqual(old.Spec, updated.Spec) {
		return nil
	}
	return []string{updated.Name + " is a default profile, and its spec will be reverted unless the controller runs with --default-profiles=false: give your copy another name"}
}

func parseVersion(text string) (*semver.Version, error) {
	bare, prefixed := strings.CutPrefix(text, "v")
	version, err := semver.StrictNewVersion(bare)
	if err != nil || !prefixed {
		return nil, fmt.Errorf("spec.version is %q, and must be \"v\" and a semantic version, such as v1.0.0", text)
	}
	return version, nil
}

func checkVersion(old, updated *planwright.OperatingSystemProfile) error {
	version, err := parseVersion(updated.Spec.Version)
	// A default is known by its content, so an edit to or from that content needs no new version.
	if err != nil || old == nil || MatchesDefault(old) || MatchesDefault(updated) {
		return err
	}
	if previous, err := parseVersion(old.Spec.Version); err == nil && !version.GreaterThan(previous) {
		return fmt.Errorf("the spec changed, so spec.version must be higher than %s, such as v%s", old.Spec.Version, previous.IncPatch())
	}
	return nil
}

func checkUtility(utility planwright.ProvisioningUtility) error {
	if utility != "" && utility != planwright.CloudInit && utility != planwright.Ignition {
		return fmt.Errorf("spec.provisioningUtility is %q, and must be %s or %s", utility, planwright.CloudInit, planwright.Ignition)
	}
	return nil
}

// checkConfig checks a configuration as each of its container runtimes would render it.
func checkConfig(field string, config planwright.ProfileConfig) error {
	err := errors.Join(checkUnits(config.Units), checkFiles(config))
	for _, runtime := range config.SupportedContainerRuntimes {
		if err == nil {
			err = checkFiles(withRuntime(config, runtime))
		}
	}
	if err != nil {
		return fmt.Errorf("spec.%s: %w", field, err)
	}
	return nil
}

func checkFiles(config planwright.ProfileConfig) error {
	_, err := newEvaluation(config, nil)
	errs := []error{err}
	for _, f := range config.Files {
		if !path.IsAbs(f.Path) || path.Clean(f.Path) != f.Path {
			errs = append(errs, fmt.Errorf("file %q must have an absolute path with no \"..\" and no doubled or final slash", f.Path))
		}
		_, err := modeOf(f)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func checkUnits(units []planwright.Unit) error {
	var errs []error
	seen := map[string]bool{}
	for _, unit := range units {
		if !unitName.MatchString(unit.Name) || seen[unit.Name] {
			errs = append(errs, fmt.Errorf("unit %q must have a name of its own, with a suffix such as .service", unit.Name))
		}
		seen[unit.Name] = true
		for _, dropIn := range unit.DropIns {
			if !dropInName.MatchString(dropIn.Name) {
				errs = append(errs, fmt.Errorf("drop-in %q of %s must have a file name that ends in .conf", dropIn.Name, unit.Name))
			}
		}
	}
	return errors.Join(errs...)
}
