package source

import (
	"fmt"
	"testing"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/clitest"
	"planwright.dev/planwright/internal/cli/env"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// show is a verb that prints where its package came from, and its parameters' values.
func show(e *env.Env) []*cobra.Command {
	var (
		from  Flags
		given Parameters
	)
	cmd := &cobra.Command{Use: "show", RunE: func(cmd *cobra.Command, args []string) error {
		resolved, err := from.Resolve(cmd.Context(), e, args[0])
		if err != nil {
			return err
		}
		values, err := given.ValuesFor(e, &kudo.OperatorVersionSpec{Parameters: []kudo.Parameter{{Name: "tls", Type: kudo.BooleanType}}})
		fmt.Fprintf(e.Out, "from %s with %d dependencies: %q", resolved.Origin, len(resolved.Dependencies), values)
		return err
	}}
	from.AddTo(cmd.Flags())
	given.AddTo(cmd.Flags())
	from.Complete(e, cmd)
	return []*cobra.Command{cmd}
}

func TestANameIsNeverAFolder(t *testing.T) {
	sh := clitest.New(t, show)
	for _, dir := range []string{"hello", "shop"} {
		sh.Write(dir+"/operator.yaml", "name: mine\noperatorVersion: 1.0.0\ntasks: [{kind: KudoOperator, spec: {package: hello}}]")
		sh.Write(dir+"/params.yaml", "")
	}
	sh.OK("show hello", "from example hello with 0", "for the folder of that name, write ./hello")
	sh.OK("show ./hello", "from ./hello with 1")
	sh.Fails("show shop", "for the folder of that name, write ./shop")
	sh.Fails("show none", "`kubectl planwright search` lists")
	sh.Fails("show ./shop --operator-version 2.0.0", "is mine 1.0.0, not mine 2.0.0")
	sh.OK("__complete show hello --parameter=", "replicas=")
}

func TestParameters(t *testing.T) {
	sh := clitest.New(t, show)
	sh.Write("first.yaml", "\ufeffa: 1\r\nb: 1\r\nc: 1\r\ntls: yes\r\ncountry: NO\r\n")
	sh.Write("second.yaml", "b: 1.10\nc: 2\nlist: [1.10]\n")
	sh.OK("show hello -p c=x=1,y=2 -P first.yaml -P second.yaml",
		`map["a":"1" "b":"1.10" "c":"x=1,y=2" "country":"NO" "list":"- 1.10\n" "tls":"true"]`,
		"Warning: second.yaml: line 3: inside a list or a map, a number loses its trailing zeros")

	sh.Write("env.txt", "A=1\n")
	sh.Fails("show hello -P env.txt", "parameter file env.txt: line 1: a parameter file must be a YAML map")
	sh.Fails("show hello -P none.yaml", "parameter file none.yaml: no such file")
	sh.Fails("show hello -p a=1 -p b", "-p number 2 is not of the form NAME=VALUE")
	sh.Fails("show hello -p a=", "has an empty value")
	sh.Fails("show hello -p a=\xfc", "is not UTF-8")
}
