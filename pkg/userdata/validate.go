package userdata

import (
	"cmp"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// form is a shape of text that stays text wherever a profile prints it.
type form struct {
	pattern *regexp.Regexp
	wanted  string
}

func newForm(pattern, wanted string) form {
	return form{regexp.MustCompile("^(?:" + pattern + ")$"), wanted}
}

const hostPattern = `(?:[A-Za-z0-9][A-Za-z0-9._-]*|\[[0-9A-Fa-f:.]+\])(?::\d{1,5})?`

var (
	versionForm  = newForm(`v\d+\.\d+\.\d+(?:[-+][0-9A-Za-z.+-]+)?`, "a full version such as v1.34.3")
	serverForm   = newForm(`https://`+hostPattern+`(?:/[\w./-]*)?`, "an address such as https://api.example.com:6443")
	proxyForm    = newForm(`(?:https?|socks5h?)://(?:[\w.%:-]+@)?`+hostPattern+`/?`, "a URL such as http://proxy.example.com:3128, with any / ? # or % in its password percent-encoded")
	noProxyForm  = newForm(`[\w.,:/*\[\]-]+`, "host names, domains and CIDRs with commas between them")
	mirrorForm   = newForm(`https?://[^\x00-\x20\x7f]+`, "an http:// or https:// URL")
	registryForm = newForm(`_default|`+hostPattern, "a registry's host such as docker.io or 10.0.0.1:5000")
	hashForm     = newForm(`sha256:[0-9a-f]{64}`, `"sha256:" and 64 hex digits, as "kubeadm token create --print-join-command" shows it`)
	checksumForm = newForm(`[0-9A-Fa-f]{64}`, "a SHA-256 of 64 hex digits")
	hostNameForm = newForm(`[a-z0-9](?:[a-z0-9.-]{0,61}[a-z0-9])?`, "a lower-case DNS name of at most 63 characters")
	wordForm     = newForm(`\w[\w.:/@+=-]*`, "one word of letters, digits and _ . : / @ + = -")
	quantityForm = newForm(`[\w.]+%?`, "a quantity such as 200Mi or 10%")
	lineForm     = newForm(`[^\x00-\x08\x0a-\x1f\x7f\x{85}\x{2028}\x{2029}]+`, "one line: give each key an item of its own")
	familyForm   = newForm(`IPv4|IPv6|IPv4\+IPv6|IPv6\+IPv4`, "IPv4, IPv6, IPv4+IPv6 or IPv6+IPv4")
)

// normalize gives each value the one spelling that templates see. A value that
// was read from a file or a Secret often ends in a newline.
func (v *Values) normalize() {
	for _, text := range []*string{&v.Token, &v.ServerURL, &v.CACertHash, &v.ClusterName, &v.MachineName, &v.HTTPProxy, &v.DownloadMirror, &v.PauseImage} {
		*text = strings.TrimSpace(*text)
	}
	for _, version := range []*string{&v.KubeVersion, &v.ContainerdVersion, &v.RuncVersion, &v.CNIVersion} {
		*version = withPrefix("v", strings.TrimSpace(*version))
	}
	v.ServerURL = strings.TrimRight(withScheme("https", v.ServerURL), "/")
	v.CACertHash = withPrefix("sha256:", strings.ToLower(v.CACertHash))
	v.HTTPProxy = escapeCredentials(withScheme("http", v.HTTPProxy))
	v.NoProxy = strings.Join(splitList(v.NoProxy), ",")
	v.DownloadMirror = strings.TrimRight(v.DownloadMirror, "/")
	v.NodeTaints = splitList(strings.Join(v.NodeTaints, ",") + "," + v.InitialTaints)
	v.InitialTaints = strings.Join(v.NodeTaints, ",")
	for i, key := range v.SSHKeys {
		v.SSHKeys[i] = strings.TrimSpace(key)
	}
	v.SSHKeys = slices.DeleteFunc(v.SSHKeys, func(key string) bool { return key == "" })
	v.HostCACert = cmp.Or(certificates(v.HostCACert), v.HostCACert)
	v.ContainerRuntime = cmp.Or(v.ContainerRuntime, containerd)
	if v.ContainerRuntime == containerd && v.ContainerRuntimeConfig == "" {
		v.ContainerRuntimeConfig = containerdConfig(v.PauseImage)
	}
}

func withPrefix(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + strings.TrimPrefix(text, prefix)
}

func withScheme(scheme, address string) string {
	if strings.Contains(address, "://") {
		return address
	}
	return withPrefix(scheme+"://", address)
}

func splitList(text string) []string {
	return strings.Fields(strings.ReplaceAll(text, ",", " "))
}

// escapeCredentials percent-encodes a URL's user and password more strictly than
// net/url, which leaves "$", "&" and ";" for a shell to act on.
func escapeCredentials(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.User == nil {
		return address
	}
	strict := strings.NewReplacer("+", "%20", "~", "%7E")
	credentials := strict.Replace(url.QueryEscape(parsed.User.Username()))
	if password, ok := parsed.User.Password(); ok {
		credentials += ":" + strict.Replace(url.QueryEscape(password))
	}
	parsed.User = nil
	return strings.Replace(parsed.String(), "://", "://"+credentials+"@", 1)
}

// certificates returns the certificates of a PEM bundle without the text between them.
func certificates(bundle string) string {
	var out []byte
	for block, rest := pem.Decode([]byte(bundle)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			out = append(out, pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes})...)
		}
	}
	return strings.TrimSpace(string(out))
}

// RefusedError says that the values are well-formed, and that what one of them holds
// is not acceptable, to this package or to a template that calls "fail".
type RefusedError struct{ message string }

func (e RefusedError) Error() string { return e.message }

// problems collects what is wrong with the values, so that one attempt reports it all.
type problems []error

func (p *problems) add(key, wanted string) {
	*p = append(*p, fmt.Errorf("values.%s must be %s", key, wanted))
}

// check passes an empty text, which is a value that is not set.
func (p *problems) check(key string, f form, text string) {
	if text != "" && !f.pattern.MatchString(text) {
		p.add(key, f.wanted)
	}
}

func (p *problems) checkEach(key string, f form, texts []string) {
	if slices.ContainsFunc(texts, func(text string) bool { return !f.pattern.MatchString(text) }) {
		*p = append(*p, fmt.Errorf("each of values.%s must be %s", key, f.wanted))
	}
}

func (p *problems) checkMap(key string, f form, entries map[string]string) {
	p.checkEach(key+"'s keys", wordForm, slices.Collect(maps.Keys(entries)))
	p.checkEach(key, f, slices.Collect(maps.Values(entries)))
}

func (v *Values) validate() error {
	var p problems
	v.validateJoin(&p)
	v.validateNetwork(&p)
	v.validateSoftware(&p)
	v.validateNode(&p)
	if err := errors.Join(p...); err != nil {
		return RefusedError{err.Error()}
	}
	return nil
}

func (v *Values) validateJoin(p *problems) {
	p.check("serverURL", serverForm, v.ServerURL)
	p.check("token", wordForm, v.Token)
	p.check("caCertHash", hashForm, v.CACertHash)
	p.check("clusterName", hostNameForm, v.ClusterName)
	p.check("machineName", hostNameForm, v.MachineName)
	p.checkEach("sshKeys", lineForm, v.SSHKeys)
	p.check("cloudProviderName", wordForm, v.CloudProviderName)
	p.check("secretName", wordForm, v.SecretName)
	p.check("bootstrapKubeconfigSecretName", wordForm, v.BootstrapKubeconfigSecretName)
	p.check("serverAddress", wordForm, v.ServerAddress)
}

func (v *Values) validateNetwork(p *problems) {
	p.check("httpProxy", proxyForm, v.HTTPProxy)
	p.check("noProxy", noProxyForm, v.NoProxy)
	p.check("downloadMirror", mirrorForm, v.DownloadMirror)
	p.checkEach("insecureRegistries", registryForm, v.InsecureRegistries)
	p.checkEach("registryMirrors's keys", registryForm, slices.Collect(maps.Keys(v.RegistryMirrors)))
	p.checkEach("registryMirrors", mirrorForm, slices.Concat(slices.Collect(maps.Values(v.RegistryMirrors))...))
	if v.HostCACert != certificates(v.HostCACert) {
		p.add("hostCACert", "one or more certificates in PEM")
	}
	p.check("networkIPFamily", familyForm, v.NetworkIPFamily)
	if network := v.NetworkConfig; network != nil {
		p.check("networkConfig.cidr", wordForm, network.CIDR)
		p.check("networkConfig.gateway", wordForm, network.Gateway)
		p.check("networkConfig.ipFamily", familyForm, network.IPFamily)
	}
}

func (v *Values) validateSoftware(p *problems) {
	p.check("kubeVersion", versionForm, v.KubeVersion)
	p.check("containerdVersion", versionForm, v.ContainerdVersion)
	p.check("runcVersion", versionForm, v.RuncVersion)
	p.check("cniVersion", versionForm, v.CNIVersion)
	p.checkMap("checksums", checksumForm, v.Checksums)
	p.check("containerRuntime", wordForm, v.ContainerRuntime)
	p.check("pauseImage", wordForm, v.PauseImage)
	p.checkEach("ignorePreflightErrors", wordForm, v.IgnorePreflightErrors)
}

func (v *Values) validateNode(p *problems) {
	*p = append(*p, checkLabels(v.NodeLabels), checkTaints(v.Taints()))
	p.checkEach("kubeletFeatureGates's keys", wordForm, slices.Collect(maps.Keys(v.KubeletFeatureGates)))
	p.checkMap("kubeReserved", quantityForm, v.KubeReserved)
	p.checkMap("systemReserved", quantityForm, v.SystemReserved)
	p.checkMap("evictionHard", quantityForm, v.EvictionHard)
	p.check("containerLogMaxSize", quantityForm, v.ContainerLogMaxSize)
	if min(v.MaxPods, v.ContainerLogMaxFiles) < 0 {
		p.add("maxPods and containerLogMaxFiles", "above 0")
	}
	if low, high := v.ImageGCLowThresholdPercent, v.ImageGCHighThresholdPercent; min(low, high) < 0 || max(low, high) > 100 {
		p.add("imageGCLowThresholdPercent and imageGCHighThresholdPercent", "between 1 and 100")
	}
}
