package userdata

import (
	"math/rand/v2"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"planwright.dev/planwright/internal/userdatatest"
)

// awkwardTexts mixes whatever a shell, a template, YAML, JSON or TOML would act on.
func awkwardTexts(count int) []string {
	pieces := []string{
		`'`, `"`, `\`, "\n", "\r\n", "\t", " ", "  ", "$(echo ran)", "`echo ran`", "$HOME", "{{ .Token }}", "{{", "}}", "; echo ran",
		"#", ": ", "- ", "---", "...", "|", ">", "&a", "*a", "!", "%", "EOF", "yes", "0755", "null", "é", "\u0085", "\u2028", "\ufeff", "\x1b", "a",
	}
	texts := slices.Clone(pieces)
	random := rand.New(rand.NewPCG(1, 5))
	for range count {
		var text strings.Builder
		for range 2 + random.IntN(6) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		texts = append(texts, text.String())
	}
	return texts
}

func extraText(text string) string {
	return "extra: {text: " + strconv.QuoteToASCII(text) + "}"
}

func shell(t *testing.T, script string) string {
	t.Helper()
	cmd := exec.Command("bash", "-c", script)
	cmd.Dir = t.TempDir()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s\nscript: %s", err, out, script)
	}
	return string(out)
}

func TestAValueReachesItsFileUnchanged(t *testing.T) {
	for _, utility := range utilities {
		for _, encoding := range []string{"", "b64"} {
			profile := oneFile(t, "{{ .Extra.text }}")
			profile.Spec.ProvisioningUtility = utility
			profile.Spec.ProvisioningConfig.Files[0].Content.Inline.Encoding = encoding
			for _, text := range awkwardTexts(300) {
				if files := mustRender(t, profile, extraText(text)).Files; len(files) != 1 || files["/file"].Content != text {
					t.Errorf("%s, encoding %q: %q became %q", utility, encoding, text, files["/file"].Content)
				}
			}
		}
	}
}

func TestANamedTemplatesOutputIsNotEvaluatedAgain(t *testing.T) {
	profile := oneFile(t, `{{ template "outer" }}`)
	profile.Spec.ProvisioningConfig.Templates = map[string]string{"outer": `{{ template "inner" }}`, "inner": "{{ .Extra.text }}"}
	const text = `{{ .Token }} {{ end }}{{ fail "ran" }} {{`
	if got := mustRender(t, profile, userdatatest.Values+extraText(text)).Files["/file"].Content; got != "\n\n"+text {
		t.Errorf("got %q", got)
	}
}

func TestQuotedValuesStayTextInAShell(t *testing.T) {
	for _, quote := range []string{"shellQuote", "envQuote"} {
		profile := oneFile(t, "v={{ "+quote+" .Extra.text }}\nprintf '%s\\0' \"$v\"\n")
		texts := awkwardTexts(200)
		var script strings.Builder
		for _, text := range texts {
			script.WriteString(mustRender(t, profile, extraText(text)).Files["/file"].Content)
		}
		if got, want := shell(t, script.String()), strings.Join(texts, "\x00")+"\x00"; got != want {
			t.Errorf("%s: the shell printed\n%q\nwant\n%q", quote, got, want)
		}
	}
}

func TestQuotedValuesStayTextInTOML(t *testing.T) {
	for _, text := range awkwardTexts(200) {
		var got map[string]string
		if err := toml.Unmarshal([]byte(tomlQuote(text)+" = "+tomlQuote(text)), &got); err != nil || len(got) != 1 || got[text] != text {
			t.Errorf("%q became %q: %v", text, got, err)
		}
	}
}

func TestSystemdQuote(t *testing.T) {
	if got, want := systemdQuote("a \"b\"\n$HOME %h \\"), `"a \"b\"\n$$HOME %%h \\"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNULCannotBeQuoted(t *testing.T) {
	_, err := Render(oneFile(t, "{{ shellQuote .Extra.text }}"), extraText("a\x00b"), Options{})
	wantError(t, err, "shellQuote")
}

func TestTheDefaultsKeepFreeTextAsText(t *testing.T) {
	const (
		mirror = `https://mirror.example.com/'"$(pwd)` + "`pwd`" + `{{.Token}}\;`
		key    = `ssh-ed25519 AAAA "it's" $(pwd) {{ .Token }} #: x`
	)
	values := userdatatest.Values + "downloadMirror: " + strconv.Quote(mirror) + "\nsshKeys: [" + strconv.Quote(key) + "]\n" +
		"registryMirrors: {docker.io: [" + strconv.Quote(mirror) + "]}\nhttpProxy: " + strconv.Quote(`http://me:a$(b);'c@proxy:3128`)
	for _, profile := range Defaults() {
		t.Run(profile.Name, func(t *testing.T) {
			machine := mustRender(t, profile, values)
			if !slices.Equal(machine.SSHKeys, []string{key}) {
				t.Errorf("the SSH keys are %q", machine.SSHKeys)
			}
			assignments, _, found := strings.Cut(machine.Files[setupScript].Content, "\ndeclare -A")
			if !found {
				t.Fatal("the script does not start with its assignments")
			}
			got := shell(t, assignments+"\n"+machine.Files["/etc/planwright/proxy.env"].Content+`echo "$mirror" "$https_proxy"`)
			if want := mirror + " http://me:a%24%28b%29%3B%27c@proxy:3128\n"; got != want {
				t.Errorf("the shell printed %q, want %q", got, want)
			}
			var hosts struct{ Host map[string]any }
			if _, err := toml.Decode(machine.Files[hostsDir+"/docker.io/hosts.toml"].Content, &hosts); err != nil || hosts.Host[mirror] == nil {
				t.Errorf("the mirrors are %v: %v", hosts.Host, err)
			}
		})
	}
}

// Imported profiles print these values with no quotes at all.
func TestValuesThatArePrintedBareRefuseAwkwardText(t *testing.T) {
	shapes := []string{
		"kubeVersion: v1.34.3-TEXT", "serverURL: https://api/TEXT", "token: TEXT", "caCertHash: TEXT", "clusterName: TEXT", "machineName: TEXT",
		"httpProxy: http://proxy/TEXT", "noProxy: TEXT", "hostCACert: TEXT", "pauseImage: TEXT", "containerRuntime: TEXT", "cniVersion: v1.0.0-TEXT",
		"cloudProviderName: TEXT", "secretName: TEXT", "bootstrapKubeconfigSecretName: TEXT", "serverAddress: TEXT", "networkIPFamily: TEXT",
		"initialTaints: TEXT:NoSchedule", "containerLogMaxSize: TEXT", "nodeLabels:\n  a: TEXT", "nodeTaints:\n- a=TEXT:NoSchedule",
		"kubeReserved:\n  cpu: TEXT", "evictionHard:\n  TEXT: 1Gi", "kubeletFeatureGates:\n  TEXT: true", "checksums:\n  kubelet: TEXT",
		"insecureRegistries:\n- TEXT", "ignorePreflightErrors:\n- TEXT", "networkConfig:\n  gateway: TEXT", "clusterDNSIPs:\n- TEXT",
	}
	for _, shape := range shapes {
		key, _, _ := strings.Cut(shape, ":")
		for _, text := range []string{`hunter2'x`, `hunter2"x`, "hunter2$(x)", "hunter2`x`", "hunter2{{x}}", "hunter2;x", "hunter2\\x"} {
			_, err := ParseValues(strings.Replace(shape, "TEXT", text, 1))
			if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "values.") {
				t.Errorf("%s with %q: the error is %v", key, text, err)
			}
		}
	}
	for _, values := range []string{`token: "a\nb"`, `sshKeys: ["a\nb"]`, `sshKeys: ["a\u2028b"]`, `downloadMirror: "https://a\nb"`, `serverURL: "a\nb"`} {
		_, err := ParseValues(values)
		wantError(t, err, "must be")
	}
}
