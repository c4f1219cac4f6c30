// Command controller runs Planwright's controllers and its admission webhook.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // Schedules name time zones, and the image has no files.

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"planwright.dev/planwright/internal/manager"
	"planwright.dev/planwright/internal/version"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := command().ExecuteContext(ctx); err != nil {
		klog.ErrorS(err, "Exiting")
		klog.FlushAndExit(klog.ExitFlushTimeout, 1)
	}
	klog.Flush()
}

func command() *cobra.Command {
	var (
		options     manager.Options
		leaderElect bool
		logFormat   string
		verbosity   int
	)
	cmd := &cobra.Command{
		Use: "controller",
		Long: `Runs the plans of Planwright's Instances, and keeps what they applied.

In a pod it needs no flags. Outside a cluster, --webhook-url makes it behave as it does
inside one. Without that flag it serves one namespace, with the kubeconfig's rights.`,
		Version:       version.Get().Version,
		Args:          cobra.NoArgs,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := manager.SetUpLogging(logFormat, verbosity); err != nil {
				return err
			}
			if cmd.Flags().Changed("leader-elect") {
				options.LeaderElect = &leaderElect
			}
			return manager.Run(cmd.Context(), options)
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return fmt.Errorf("%w; see --help", err) })

	flags := cmd.Flags()
	flags.StringVar(&options.Kubeconfig, "kubeconfig", "", "Kubeconfig of a local run (default $KUBECONFIG, else the pod's ServiceAccount, else ~/.kube/config)")
	flags.StringVar(&options.WebhookURL, "webhook-url", "", "https://HOST:PORT at which the API server can reach a local run's webhook")
	flags.StringVar(&options.WebhookAddr, "webhook-addr", "", "Address for the webhook to listen on (default that of --webhook-url, or :9443 in a cluster)")
	flags.StringVar(&options.HTTPAddr, "http-addr", "", "Address for /healthz, /readyz and /metrics (default :8080 in a cluster, else a free loopback port)")
	flags.StringVarP(&options.Namespace, "namespace", "n", "", "Serve only this namespace's Instances (default all, or the kubeconfig's if there is no webhook)")
	flags.IntVar(&options.Workers, "workers", 16, "Number of Instances to work on at once")
	flags.BoolVar(&leaderElect, "leader-elect", false, "Run the controllers only while holding the lease (default true in a cluster)")
	flags.BoolVar(&options.DefaultProfiles, "default-profiles", true, "Create the default OperatingSystemProfiles, and restore them when they change")
	flags.BoolVar(&options.Profiling, "pprof", false, "Serve /debug/pprof/ on --http-addr")
	flags.StringVar(&logFormat, "log-format", "text", "Format of the log: text or json")
	flags.IntVarP(&verbosity, "v", "v", 0, "Verbosity of the log, from 0 to 6")
	return cmd
}
