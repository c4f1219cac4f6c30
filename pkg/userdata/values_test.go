package userdata

import (
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"planwright.dev/planwright/internal/userdatatest"
)

func TestSpellingsOfTheSameValues(t *testing.T) {
	const block = "kubeVersion: v1.34.3\nsshKeys:\n  - key one\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(block)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, test := range []struct{ name, clean, typed string }{
		{"CRLF and a byte order mark", block, "\ufeff" + strings.ReplaceAll(block, "\n", "\r\n")},
		{"UTF-16", block, string(wide)},
		{"JSON", block, `{"kubeVersion": "v1.34.3", "sshKeys": ["key one"]}`},
		{"document markers", block, "---\n" + block + "---\n"},
		{"Go's field names", block, "KubeVersion: v1.34.3\nSSHKeys: [key one]"},
		{"no v", "kubeVersion: v1.34.3", "kubeVersion: 1.34.3"},
		{"no scheme", "serverURL: https://api:6443\nhttpProxy: http://proxy:3128", "serverURL: api:6443/\nhttpProxy: proxy:3128"},
		{"a bare hash in capitals", "caCertHash: sha256:" + strings.Repeat("ab", 32), "caCertHash: " + strings.Repeat("AB", 32)},
		{"newlines from a Secret", "token: a.b\nsshKeys: [key]\nclusterName: c\nmachineName: m", `{token: "a.b\n", sshKeys: ["key\r\n", ""], clusterName: "c\n", machineName: " m"}`},
		{"parameters as text", "maxPods: 42\nexternalCloudProvider: true", `{maxPods: "42", externalCloudProvider: "true"}`},
		{"empty values", "", "token:\nmaxPods: ''\nnodeLabels: null"},
		{"spaces in a list", "noProxy: a,b", "noProxy: a, b,"},
		{"taints in either value", "nodeTaints: [a=b:NoSchedule, c:NoExecute]", "initialTaints: a=b:NoSchedule,c:NoExecute"},
		{"labels that look like numbers", `nodeLabels: {a: "1.10", b: "true", c: "007"}`, "nodeLabels: {a: 1.10, b: true, c: 007}"},
		{"extras that look like numbers", `extra: {a: "1.10", b: "0755"}`, "extra: {a: 1.10, b: 0755}"},
	} {
		t.Run(test.name, func(t *testing.T) {
			want, err := ParseValues(test.clean)
			wantError(t, err, "")
			got, err := ParseValues(test.typed)
			wantError(t, err, "")
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("-clean +typed:\n%s", diff)
			}
		})
	}
}

func TestFaultyValues(t *testing.T) {
	for _, test := range []struct{ values, want string }{
		{"- a", `values (line 1) must be a map of "key: value" lines`},
		{"token: a\ntoken: b", "line 2 repeats a key"},
		{"token: a\nToken: b", "has both token and Token"},
		{"kubernetesVersion: v1.34.3", "values.kubernetesVersion (line 1) is unknown: did you mean kubeVersion?"},
		{"node_labels: {}", "did you mean nodeLabels?"},
		{"colour: blue", `go under "extra"`},
		{"flatcarConfig: {reboot: true}", "the keys are disableAutoUpdate, disableLocksmithD, disableUpdateEngine"},
		{"kubeVersion: 1.30", "values.kubeVersion must be a full version"},
		{"serverURL: http://api", "values.serverURL must be an address such as https://"},
		{"sshKeys: one", "values.sshKeys (line 1) must be a list, each item text"},
		{"maxPods: many", "must be a whole number"},
		{"maxPods: -1", "above 0"},
		{"imageMinimumGCAge: soon", "must be a duration"},
		{"imageGCHighThresholdPercent: 101", "between 1 and 100"},
		{"nodeLabels: {node-role.kubernetes.io/worker: ''}", "with which the kubelet refuses to start"},
		{"nodeLabels: {node.kubernetes.io/pool: a, topology.kubernetes.io/zone: b, example.com/c: d}", ""},
		{"nodeTaints: [a=b]", "item 1 of values.nodeTaints must be KEY[=VALUE]:EFFECT"},
		{"nodeTaints: [a=b:NoSchedule, a=c:NoSchedule]", "item 2 of values.nodeTaints repeats"},
		{"registryMirrors: {../etc: [https://a]}", "registryMirrors's keys"},
		{"registryMirrors: {docker.io: [mirror]}", "an http:// or https:// URL"},
		{"token: a b\ncaCertHash: c", "values.token must be one word of letters, digits and _ . : / @ + = -\nvalues.caCertHash must be"},
		{"# " + strings.Repeat("x", MaxValuesBytes), "larger than the limit"},
	} {
		_, err := ParseValues(test.values)
		wantError(t, err, test.want)
	}
}

func TestErrorsNeverQuoteTheToken(t *testing.T) {
	const token = userdatatest.Token
	profile := oneFile(t, `{{ if .Extra.loud }}{{ fail (printf "bad: %s %q" .Token .Extra.loud) }}{{ end }}{{ fromJson .Token }}`)
	for _, values := range []string{
		token, token + ": a", "token:" + token + "\na: b", "token: [" + token + "]", "token: *" + token, "token: " + token + " b", "maxPods: " + token,
		"sshKeys: {a: " + token + "}", "token: " + token, "token: " + token + "\nextra: {loud: x}", "token: a.b\nextra: {loud: " + token + "}",
	} {
		if _, err := Render(profile, values, Options{}); err == nil || strings.Contains(err.Error(), token[7:]) {
			t.Errorf("%q gives the error %v", values, err)
		}
	}
}

func TestAPIEndpoint(t *testing.T) {
	for address, want := range map[string]string{
		"api.example.com": "api.example.com:443", "https://10.0.0.1:6443/": "10.0.0.1:6443",
		"https://[fd00::1]": "[fd00::1]:443", "https://[fd00::1]:6443": "[fd00::1]:6443",
	} {
		values, err := ParseValues("serverURL: " + address)
		if err != nil {
			t.Fatal(err)
		}
		if got := values.APIEndpoint(); got != want {
			t.Errorf("%s gives %s, want %s", address, got, want)
		}
	}
}
