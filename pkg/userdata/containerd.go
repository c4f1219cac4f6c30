package userdata

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

const (
	containerd = "containerd"
	hostsDir   = "/etc/containerd/certs.d"
)

// containerdConfig is in format 2, which containerd 1.6 to 2.x all read.
func containerdConfig(pauseImage string) string {
	const cri = `[plugins."io.containerd.grpc.v1.cri"`
	lines := []string{"version = 2", "", cri + "]"}
	if pauseImage != "" {
		lines = append(lines, "sandbox_image = "+tomlQuote(pauseImage))
	}
	return strings.Join(append(lines,
		cri+".registry]", "config_path = "+tomlQuote(hostsDir),
		cri+".containerd.runtimes.runc]", `runtime_type = "io.containerd.runc.v2"`,
		cri+".containerd.runtimes.runc.options]", "SystemdCgroup = true",
	), "\n")
}

// registryFiles returns a hosts.toml for each registry that has mirrors or is
// insecure. They are not built from maps, because containerd tries hosts in the
// order of the file.
func registryFiles(v *Values) []file {
	registries := slices.Concat(slices.Collect(maps.Keys(v.RegistryMirrors)), v.InsecureRegistries)
	slices.Sort(registries)
	var files []file
	for _, registry := range slices.Compact(registries) {
		files = append(files, file{path: hostsDir + "/" + registry + "/hosts.toml", mode: 0o600, content: registryHosts(registry, v)})
	}
	return files
}

func registryHosts(registry string, v *Values) string {
	server := registry
	if registry == "docker.io" {
		server = "https://registry-1.docker.io"
	}
	var out strings.Builder
	if registry != "_default" {
		fmt.Fprintf(&out, "server = %s\n", tomlQuote(server))
	}
	written := map[string]bool{}
	addHost := func(address, host string) {
		if written[address] {
			return
		}
		written[address] = true
		fmt.Fprintf(&out, "\n[host.%s]\ncapabilities = [\"pull\", \"resolve\"]\n", tomlQuote(address))
		if slices.Contains(v.InsecureRegistries, host) {
			out.WriteString("skip_verify = true\n")
		}
	}
	for _, mirror := range v.RegistryMirrors[registry] {
		addHost(mirror, hostOf(mirror))
	}
	if slices.Contains(v.InsecureRegistries, registry) {
		addHost(server, registry)
	}
	return out.String()
}

func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return parsed.Host
}
