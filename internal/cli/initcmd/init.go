// Package initcmd is the `init` verb, which installs the controller and takes over from KUDO.
//
// Invariants:
//   - It checks all that it can before its first write, and a run that was cut short
//     is finished by running it again.
//   - KUDO's manager is gone before ours is created, and KUDO's webhook goes only after
//     ours is registered. So two controllers never run at once, and no edit goes unadmitted.
//   - It adopts only Instances that KUDO ran, never one that somebody merely stored.
package initcmd

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"planwright.dev/planwright/deploy"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/output"
	"planwright.dev/planwright/pkg/packages/repo"
)

// kudoNames maps KUDO's names of flags to ours.
var kudoNames = map[string]string{"kudo-image": "image", "kudo-image-pull-policy": "image-pull-policy"}

type options struct {
	controller deploy.Options
	version    string
	format     output.Format
	timeout    uint32

	clientOnly, crdOnly, dryRun, upgrade, verify, replaceKUDO, wait bool
}

// Commands returns `init`.
func Commands(e *env.Env) []*cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Install the controller, or take over from KUDO",
		Long: "Installs Planwright's CRDs, roles and controller into namespace " + deploy.Namespace + ".\n\n" +
			"No image is published. Build and push one from a checkout with\n" +
			"'make image IMAGE=REGISTRY/planwright:TAG', and give the same name to --image.",
		Example: e.Example(`
			# Install, and wait until Instances can be created
			$ init --image registry.example.com/planwright:v1 --wait

			# Move to another tag of that image
			$ init --upgrade --version v2 --wait

			# Retire KUDO and adopt its Instances
			$ init --image registry.example.com/planwright:v1 --replace-kudo

			# Print the manifests, without a cluster
			$ init --image registry.example.com/planwright:v1 --dry-run -o yaml`),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.check(e, cmd.Flags()); err != nil {
				return err
			}
			return o.run(cmd.Context(), e)
		},
	}
	flags := cmd.Flags()
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if ours, ok := kudoNames[name]; ok {
			name = ours
		}
		return pflag.NormalizedName(name)
	})
	flags.StringVarP(&o.controller.Image, "image", "i", "", "The controller's image (also --kudo-image; default the installed one)")
	flags.StringVar((*string)(&o.controller.PullPolicy), "image-pull-policy", "", "Always, IfNotPresent or Never (also --kudo-image-pull-policy)")
	flags.StringVar(&o.version, "version", "", "Another tag of the installed image")
	flags.StringVar(&o.controller.ServiceAccount, "service-account", "", "Existing ServiceAccount in "+deploy.Namespace+" for the pods to run as")
	flags.BoolVarP(&o.clientOnly, "client-only", "c", false, "Only set up the --home folder")
	flags.BoolVar(&o.crdOnly, "crd-only", false, "Install only the CRDs")
	flags.BoolVar(&o.dryRun, "dry-run", false, "Say what would be done; with -o, print the manifests without contacting a cluster")
	flags.BoolVar(&o.upgrade, "upgrade", false, "Bring an installation up to date")
	flags.BoolVar(&o.verify, "verify", false, "Check an installation, and change nothing")
	flags.BoolVar(&o.replaceKUDO, "replace-kudo", false, "Delete KUDO's manager and webhook, and adopt its Instances on your behalf (implies --wait)")
	flags.BoolVarP(&o.wait, "wait", "w", false, "Wait until Instances can be created")
	flags.Uint32Var(&o.timeout, "wait-timeout", 300, "Longest time to wait, in seconds; 0 for no limit")
	flags.Bool("unsafe-self-signed-webhook-ca", false, "Has no effect: the controller always makes its own certificate")
	o.format.AddTo(cmd)
	return []*cobra.Command{cmd}
}

func (o *options) run(ctx context.Context, e *env.Env) error {
	if o.clientOnly {
		return o.setUpHome(e)
	}
	if o.dryRun && o.format.Structured() {
		return o.printOffline(e)
	}
	if namespace := *e.Flags.Namespace; namespace != "" && namespace != deploy.Namespace {
		e.Warnf("--namespace has no effect here; the controller's namespace is always %s", deploy.Namespace)
	}
	if _, err := e.Kube(); err != nil {
		return err
	}
	s := &session{options: *o, Clients: e.Clients, env: e, log: e.Out}
	if o.format.Structured() {
		s.log = e.ErrOut
	}
	if o.verify {
		return s.verifyInstallation(ctx)
	}
	return s.install(ctx)
}

func (o *options) setUpHome(e *env.Env) error {
	config, err := repo.LoadConfig(e.Home())
	if err != nil {
		return err
	}
	if o.dryRun {
		fmt.Fprintln(e.Out, "Would set up", e.Home())
		return nil
	}
	if len(config.Repositories) == 0 {
		if err := config.Save(e.Home()); err != nil {
			return err
		}
	}
	fmt.Fprintln(e.Out, "Settings are kept in", e.Home())
	return nil
}

func (o *options) printOffline(e *env.Env) error {
	if o.controller.Image == "" && !o.crdOnly {
		o.controller = o.wanted(&deploy.Options{Image: deploy.PlaceholderImage})
		e.Warnf("the manifests name the placeholder %s; give your own image with --image", o.controller.Image)
	}
	return o.print(e.Out)
}

func (o *options) objects() deploy.Objects {
	if o.crdOnly {
		return deploy.CRDs()
	}
	return deploy.Install(o.controller)
}

func (o *options) print(out io.Writer) error {
	if o.format == output.JSON {
		return o.format.Write(out, map[string]any{"apiVersion": "v1", "kind": "List", "items": o.objects()})
	}
	manifests, err := o.objects().YAML()
	if err == nil {
		_, err = out.Write(manifests)
	}
	return err
}

// session is one run of init against a cluster.
type session struct {
	options
	env.Clients
	env *env.Env
	// log is the error stream when the output is for a program.
	log io.Writer
}

func (s *session) say(format string, args ...any) {
	fmt.Fprintln(s.log, output.Line(fmt.Sprintf(format, args...)))
}
