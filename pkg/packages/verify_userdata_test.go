package packages

import (
	"testing"

	"planwright.dev/planwright/internal/must"
)

func TestVerifyUserData(t *testing.T) {
	const values = "kubeVersion: v1.34.3\nserverURL: api\ntoken: {{ .Params.join }}\ncaCertHash: {{ .Params.join }}\n"
	pool := func(profile, values string) files {
		return withTemplate("data: {name: {{ userDataSecret \"nodes\" }} }\n").with("templates/values.yaml", values).
			with(ParamsFile, "parameters:\n- {name: join, required: true}\n").
			edit("plans:", "- name: nodes\n  kind: UserData\n  spec: {profile: "+profile+", values: values.yaml, secretName: nodes}\nplans:").
			edit("        - app\n", "        - nodes\n        - app\n")
	}
	for name, test := range map[string]struct {
		all  files
		want []string
	}{
		"placeholders":     {all: pool("osp-debian", values)},
		"an unknown key":   {pool("osp-debian", values+"colour: blue"), []string{`operator.yaml:10: error: task "nodes": values.colour`}},
		"a custom profile": {pool("mine", values), []string{`operator.yaml: warning: profile "mine" is not a default`}},
		"a later fault":    {pool("osp-debian", values).with("templates/app.yaml", "{{ .Params.gone }}"), []string{"templates/app.yaml:1: error"}},
	} {
		t.Run(name, func(t *testing.T) { wantFindings(t, Verify(must.Value(parse(test.all, ""))), test.want...) })
	}
}
