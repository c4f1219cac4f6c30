package profilecmd

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"planwright.dev/planwright/internal/cli/env"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	clients "planwright.dev/planwright/pkg/generated/clientset/versioned/typed/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/userdata"
	"planwright.dev/planwright/pkg/yamldoc"
)

// maxProfileBytes is the most that an API server takes in one request.
const maxProfileBytes = 3 << 20

type renderer struct {
	source
	valuesFile string
	options    userdata.Options
}

func renderCommand(e *env.Env) *cobra.Command {
	r := &renderer{source: source{env: e}}
	cmd := &cobra.Command{
		Use:   "render (NAME | FILE)",
		Short: "Print the user data that a profile gives with some values",
		Long: `Print the user data that a profile gives with some values, as a UserData task would store it.
The output holds the join token.

The default profiles need these values:
  kubeVersion: v1.34.3
  serverURL: https://api.example.com:6443
  token: abcdef.0123456789abcdef
  caCertHash: sha256:...

They also take nodeLabels, nodeTaints, sshKeys, httpProxy, noProxy, downloadMirror,
registryMirrors and more: see docs/profiles.md.`,
		Example: e.Example(`
			$ profile render osp-ubuntu -f values.yaml

			# Try a profile before applying it
			$ profile render ./my-profile.yaml -f values.yaml --max-bytes 16384`),
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return r.run(cmd.Context(), args[0]) },
	}
	r.addTo(cmd)
	cmd.Flags().StringVarP(&r.valuesFile, "values", "f", "", "YAML file of values, or - for standard input")
	cmd.Flags().StringVar(&r.options.Config, "config", userdata.Provisioning, "Which configuration to render: bootstrap or provisioning")
	cmd.Flags().Int64Var(&r.options.MaxBytes, "max-bytes", 0, "Fail if the user data is larger than this")
	return cmd
}

func (r *renderer) run(ctx context.Context, ref string) error {
	if ref == "-" && r.valuesFile == "-" {
		return errors.New("the profile and the values cannot both come from standard input")
	}
	values, err := r.read(r.valuesFile, userdata.MaxValuesBytes)
	if err != nil {
		return err
	}
	profile, err := r.profile(ctx, ref)
	if err != nil {
		return err
	}
	data, err := userdata.Render(profile, string(values), r.options)
	if err != nil {
		if r.valuesFile == "" {
			return fmt.Errorf("%w (pass a file of values with -f)", err)
		}
		return err
	}
	_, err = r.env.Out.Write(data)
	return err
}

// read stops one byte past the limit, which is enough for the parser to refuse the file.
func (r *renderer) read(path string, limit int64) ([]byte, error) {
	switch path {
	case "":
		return nil, nil
	case "-":
		return io.ReadAll(io.LimitReader(r.env.In, limit+1))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, limit+1))
}

// isFile goes by spelling alone, so that a stray file never stands in for a profile of the same name.
func isFile(ref string) bool {
	return ref == "-" || filepath.Base(ref) != ref || slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(ref)))
}

func (r *renderer) profile(ctx context.Context, ref string) (*planwright.OperatingSystemProfile, error) {
	if !isFile(ref) {
		return fromCluster(ctx, &r.source,
			func(ctx context.Context, client clients.OperatingSystemProfileInterface) (*planwright.OperatingSystemProfile, error) {
				return client.Get(ctx, ref, metav1.GetOptions{})
			},
			func() (*planwright.OperatingSystemProfile, error) { return userdata.Default(ref) })
	}
	content, err := r.read(ref, maxProfileBytes)
	if err != nil {
		return nil, err
	}
	profile, err := parseProfile(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ref, err)
	}
	return profile, nil
}

// parseProfile refuses what admission would. It takes any apiVersion, so that a
// profile of Operating System Manager can be tried before it is imported.
func parseProfile(content []byte) (*planwright.OperatingSystemProfile, error) {
	document, err := yamldoc.Parse(content, maxProfileBytes)
	if err != nil {
		return nil, err
	}
	if kind := document.Top().Key("kind").Node; kind == nil || kind.Value != profileKind {
		return nil, errors.New("the file must hold one object of kind " + profileKind)
	}
	text, err := yamldoc.Text(content)
	// kubectl's decoder, so that the file means here what it will mean in a cluster.
	// All documents but one are empty.
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	profile := &planwright.OperatingSystemProfile{}
	for err == nil {
		if text, err = documents.Read(); err == nil {
			err = yaml.UnmarshalStrict(text, profile)
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return profile, userdata.Check(nil, profile)
}
