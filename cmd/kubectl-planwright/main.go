// Command kubectl-planwright is Planwright's kubectl plugin. It also works when named kubectl-kudo.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // Kubeconfigs that log in through OIDC.

	"planwright.dev/planwright/internal/cli"
	"planwright.dev/planwright/internal/cli/env"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the program at once.
	e := env.New(os.Args[0], genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
	os.Exit(cli.Run(ctx, e, cli.Arguments(os.Args)))
}
