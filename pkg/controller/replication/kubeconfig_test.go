package replication

import (
	"strings"
	"testing"
)

const soundKubeconfig = `apiVersion: v1
kind: Config
current-context: hub
contexts:
- name: hub
  context: {cluster: hub, user: reader}
clusters:
- name: hub
  cluster: {server: "https://hub.invalid"}
users:
- name: reader
  user: {token: hunter2}
`

func TestParseKubeconfig(t *testing.T) {
	with := func(old, replacement string) string { return strings.ReplaceAll(soundKubeconfig, old, replacement) }
	for name, c := range map[string]struct{ text, refusal string }{
		"sound":                  {soundKubeconfig, ""},
		"saved on Windows":       {"\uFEFF" + with("\n", "\r\n"), ""},
		"its only context":       {with("current-context: hub\n", ""), ""},
		"an exec plugin":         {with("token: hunter2", "exec: {command: login}"), "exec plugin"},
		"one in an unused user":  {soundKubeconfig + "- name: other\n  user: {exec: {command: login}}\n", "exec plugin"},
		"an auth provider":       {with("token: hunter2", "auth-provider: {name: oidc}"), "auth provider"},
		"a token file":           {with("token: hunter2", "tokenFile: token"), "file path"},
		"a certificate file":     {with("token: hunter2", "client-certificate: tls.crt"), "file path"},
		"a key file":             {with("token: hunter2", "client-key: tls.key"), "file path"},
		"an authority file":      {with("{server:", "{certificate-authority: ca.crt, server:"), "file path"},
		"no server":              {with(`server: "https://hub.invalid"`, ""), "no server"},
		"a missing context":      {with("current-context: hub", "current-context: other"), "current-context"},
		"a proxy that is no URL": {with("{server:", `{proxy-url: "://user:hunter2@", server:`), "not valid"},
		"only a token":           {"hunter2", "not a kubeconfig"},
		"broken YAML":            {with("hunter2}", "hunter2"), "near line 12"},
		"blank":                  {"\n", "current-context"},
	} {
		config, err := parseKubeconfig([]byte(c.text))
		switch {
		case c.refusal == "" && (err != nil || config.Host != "https://hub.invalid" || config.BearerToken != "hunter2"):
			t.Errorf("%s: got %v, %v", name, config, err)
		case c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal) || strings.Contains(err.Error(), "hunter2")):
			t.Errorf("%s: got %v, want %q and no credential", name, err, c.refusal)
		}
	}
}
