package userdata

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	ignition "github.com/coreos/ignition/v2/config/v3_3/types"
	"github.com/coreos/ignition/v2/config/validate"

	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
)

// encodeIgnition writes the machine as a config of version 3.3, which Flatcar reads since 3185.
// Ignition has no equivalent of cloud-init's modules.
func encodeIgnition(m *machine) ([]byte, error) {
	config := ignition.Config{Ignition: ignition.Ignition{Version: ignition.MaxVersion.String()}}
	if len(m.values.SSHKeys) > 0 {
		core := ignition.PasswdUser{Name: "core"}
		for _, key := range m.values.SSHKeys {
			if key := ignition.SSHAuthorizedKey(key); !slices.Contains(core.SSHAuthorizedKeys, key) {
				core.SSHAuthorizedKeys = append(core.SSHAuthorizedKeys, key)
			}
		}
		config.Passwd.Users = []ignition.PasswdUser{core}
	}
	files := m.files
	if name := m.values.MachineName; name != "" {
		files = append(slices.Clip(files), file{path: "/etc/hostname", mode: 0o644, content: name + "\n"})
	}
	for _, f := range lastOfEach(files, func(f file) string { return f.path }) {
		config.Storage.Files = append(config.Storage.Files, toIgnitionFile(f))
	}
	for _, unit := range m.units {
		config.Systemd.Units = append(config.Systemd.Units, toIgnitionUnit(unit))
	}
	// A machine with an invalid config stops in its initramfs, where nobody sees why.
	if report := validate.ValidateWithContext(config, nil); report.IsFatal() {
		return nil, fmt.Errorf("the config would be refused by Ignition: %s", strings.TrimSpace(report.String()))
	}
	return json.Marshal(config)
}

func toIgnitionFile(f file) ignition.File {
	source := "data:;base64," + base64.StdEncoding.EncodeToString([]byte(f.content))
	return ignition.File{
		Node:          ignition.Node{Path: f.path, Overwrite: new(true)},
		FileEmbedded1: ignition.FileEmbedded1{Mode: &f.mode, Contents: ignition.Resource{Source: &source}},
	}
}

func toIgnitionUnit(unit planwright.Unit) ignition.Unit {
	out := ignition.Unit{Name: unit.Name, Enabled: unit.Enable, Mask: unit.Mask, Contents: unit.Content}
	for _, dropIn := range unit.DropIns {
		out.Dropins = append(out.Dropins, ignition.Dropin{Name: dropIn.Name, Contents: &dropIn.Content})
	}
	return out
}
