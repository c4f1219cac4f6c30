// Package userdatatest lets tests read user data as a machine would.
package userdatatest

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// The values that every default profile needs.
const (
	Token      = "abcdef.0123456789abcdef"
	CACertHash = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	Values     = "kubeVersion: v1.34.3\nserverURL: https://api.example.com:6443\ntoken: " + Token + "\ncaCertHash: " + CACertHash + "\n"
)

// File is a file that user data writes.
type File struct {
	Mode    int64
	Content string
}

// Unit is a systemd unit in an Ignition config.
type Unit struct {
	Name, Contents string
	Enabled, Mask  bool
	Dropins        []struct{ Name, Contents string }
}

// Machine is what user data sets up.
type Machine struct {
	// Files are keyed by their paths.
	Files    map[string]File
	SSHKeys  []string
	Commands []string
	Units    []Unit
}

// Read decodes a cloud-config or an Ignition config.
func Read(t testing.TB, data []byte) Machine {
	t.Helper()
	read := readIgnition
	if bytes.HasPrefix(data, []byte("#cloud-config\n")) {
		read = readCloudConfig
	}
	machine := Machine{Files: map[string]File{}}
	if err := read(data, &machine); err != nil {
		t.Fatalf("reading user data: %v\n%s", err, data)
	}
	return machine
}

func readCloudConfig(data []byte, m *Machine) error {
	var config struct {
		Files    []struct{ Path, Permissions, Encoding, Content string } `json:"write_files"`
		SSHKeys  []string                                                `json:"ssh_authorized_keys"`
		Commands []string                                                `json:"runcmd"`
	}
	if err := yaml.Unmarshal(data, &config); err != nil {
		return err
	}
	m.SSHKeys, m.Commands = config.SSHKeys, config.Commands
	for _, f := range config.Files {
		mode, err := strconv.ParseInt(f.Permissions, 8, 32)
		content := []byte(f.Content)
		if err == nil && f.Encoding == "b64" {
			content, err = base64.StdEncoding.DecodeString(f.Content)
		}
		if err != nil {
			return err
		}
		m.Files[f.Path] = File{mode, string(content)}
	}
	return nil
}

func readIgnition(data []byte, m *Machine) error {
	var config struct {
		Passwd struct {
			Users []struct{ SSHAuthorizedKeys []string }
		}
		Storage struct {
			Files []struct {
				Path     string
				Mode     int64
				Contents struct{ Source string }
			}
		}
		Systemd struct{ Units []Unit }
	}
	if err := json.Unmarshal(data, &config); err != nil {
		return err
	}
	m.Units = config.Systemd.Units
	for _, user := range config.Passwd.Users {
		m.SSHKeys = append(m.SSHKeys, user.SSHAuthorizedKeys...)
	}
	for _, f := range config.Storage.Files {
		content, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(f.Contents.Source, "data:;base64,"))
		if err != nil {
			return err
		}
		m.Files[f.Path] = File{f.Mode, string(content)}
	}
	return nil
}
