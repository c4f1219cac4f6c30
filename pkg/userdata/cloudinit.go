package userdata

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/utils/ptr"

	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
)

const unitDir = "/etc/systemd/system/"

type cloudConfig struct {
	Hostname       string                       `yaml:"hostname,omitempty"`
	PackageUpgrade bool                         `yaml:"package_upgrade,omitempty"`
	PackageReboot  bool                         `yaml:"package_reboot_if_required,omitempty"`
	SSHPasswords   bool                         `yaml:"ssh_pwauth"`
	SSHKeys        []string                     `yaml:"ssh_authorized_keys,omitempty"`
	Files          []cloudFile                  `yaml:"write_files,omitempty"`
	CoreOS         map[string][]coreOSUnit      `yaml:"coreos,omitempty"`
	BootCMD        []string                     `yaml:"bootcmd,omitempty"`
	RunCMD         []string                     `yaml:"runcmd,omitempty"`
	RHSubscription map[string]string            `yaml:"rh_subscription,omitempty"`
	YumRepos       map[string]map[string]string `yaml:"yum_repos,omitempty"`
	YumRepoDir     string                       `yaml:"yum_repo_dir,omitempty"`
}

type cloudFile struct {
	Path        string `yaml:"path"`
	Permissions string `yaml:"permissions"`
	Encoding    string `yaml:"encoding,omitempty"`
	Content     text   `yaml:"content"`
}

// text is a string that every YAML reader reads back unchanged.
type text string

// The encoder would put these texts in a block scalar, which loses or garbles them.
var unsafeInBlock = regexp.MustCompile(`^\s|[\x{85}\x{2028}\x{2029}]`)

// MarshalYAML quotes what is not safe in a block.
func (t text) MarshalYAML() (any, error) {
	if !unsafeInBlock.MatchString(string(t)) {
		return string(t), nil
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(t)}, nil
}

// coreOSUnit is a unit as Flatcar's own reader of cloud-config takes it.
type coreOSUnit struct {
	Name    string              `yaml:"name"`
	Enable  bool                `yaml:"enable,omitempty"`
	Command string              `yaml:"command,omitempty"`
	Mask    bool                `yaml:"mask,omitempty"`
	Content string              `yaml:"content,omitempty"`
	DropIns []planwright.DropIn `yaml:"drop-ins,omitempty"`
}

// encodeCloudConfig writes the machine as cloud-init's user data.
func encodeCloudConfig(m *machine) ([]byte, error) {
	upgrade := m.values.upgradesOnBoot(m.osName)
	config := cloudConfig{
		Hostname: m.values.MachineName, SSHKeys: m.values.SSHKeys, PackageUpgrade: upgrade, PackageReboot: upgrade,
		BootCMD: m.modules.BootCMD, RunCMD: m.modules.RunCMD, RHSubscription: m.modules.RHSubscription,
		YumRepos: m.modules.YumRepos, YumRepoDir: m.modules.YumRepoDir,
	}
	if len(m.values.RHSubscription) > 0 {
		config.RHSubscription = m.values.RHSubscription
	}
	files := m.files
	switch {
	case len(m.units) == 0:
	case m.osName == "flatcar":
		config.CoreOS = map[string][]coreOSUnit{"units": coreOSUnits(m.units)}
	default:
		// cloud-init has no module for units.
		files = slices.Concat(files, unitFiles(m.units))
		config.RunCMD = slices.Concat(config.RunCMD, unitCommands(m.units))
	}
	for _, f := range files {
		config.Files = append(config.Files, toCloudFile(f))
	}

	out := bytes.NewBufferString("#cloud-config\n")
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(config), encoder.Close())
	return out.Bytes(), err
}

func toCloudFile(f file) cloudFile {
	content := f.content
	if f.encoding == "b64" {
		content = base64.StdEncoding.EncodeToString([]byte(content))
	}
	return cloudFile{Path: f.path, Permissions: fmt.Sprintf("0%o", f.mode), Encoding: f.encoding, Content: text(content)}
}

func coreOSUnits(units []planwright.Unit) []coreOSUnit {
	out := make([]coreOSUnit, len(units))
	for i, unit := range units {
		out[i] = coreOSUnit{
			Name: unit.Name, Enable: ptr.Deref(unit.Enable, false), Mask: ptr.Deref(unit.Mask, false),
			Content: ptr.Deref(unit.Content, ""), DropIns: unit.DropIns,
		}
		if out[i].Enable {
			out[i].Command = "start"
		}
	}
	return out
}

func unitFiles(units []planwright.Unit) []file {
	var files []file
	for _, unit := range units {
		if unit.Content != nil {
			files = append(files, file{path: unitDir + unit.Name, mode: 0o644, content: *unit.Content})
		}
		for _, dropIn := range unit.DropIns {
			files = append(files, file{path: unitDir + unit.Name + ".d/" + dropIn.Name, mode: 0o644, content: dropIn.Content})
		}
	}
	return files
}

// unitCommands do not wait for a unit to start: it may be ordered after cloud-init itself.
func unitCommands(units []planwright.Unit) []string {
	commands := []string{"systemctl daemon-reload"}
	for _, unit := range units {
		verb := ""
		switch {
		case ptr.Deref(unit.Mask, false):
			verb = "mask"
		case unit.Enable == nil:
			continue
		case *unit.Enable:
			verb = "enable"
		default:
			verb = "disable"
		}
		commands = append(commands, "systemctl "+verb+" --now --no-block "+shellQuote(unit.Name))
	}
	return commands
}
