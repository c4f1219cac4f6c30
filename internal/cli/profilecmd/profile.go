// Package profilecmd holds the verbs that list OperatingSystemProfiles and render them.
// Both fall back on the profiles that are built in, so they work without a cluster.
package profilecmd

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/env"
	clients "planwright.dev/planwright/pkg/generated/clientset/versioned/typed/planwright/v1alpha1"
)

// clusterTimeout is how long a cluster may stay silent before the built-in profiles are used.
const clusterTimeout = 5 * time.Second

// Commands returns the "profile" verb.
func Commands(e *env.Env) []*cobra.Command {
	return []*cobra.Command{env.Group("profile", "List operating system profiles, and render them as user data", listCommand(e), renderCommand(e))}
}

// source says where profiles come from.
type source struct {
	env     *env.Env
	offline bool
}

func (s *source) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.offline, "offline", false, "Use the built-in profiles, and do not ask the cluster")
}

// fromCluster reads from the cluster. If that fails and builtIn can answer, it says so and uses that.
func fromCluster[T any](ctx context.Context, s *source, read func(context.Context, clients.OperatingSystemProfileInterface) (T, error), builtIn func() (T, error)) (T, error) {
	if s.offline {
		return builtIn()
	}
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	var found T
	client, err := s.env.Kudo()
	if err == nil {
		found, err = read(ctx, client.PlanwrightV1alpha1().OperatingSystemProfiles())
	}
	if err == nil {
		return found, nil
	}
	found, builtInErr := builtIn()
	if builtInErr != nil {
		return found, fmt.Errorf("%w, and the cluster does not give it: %w", builtInErr, err)
	}
	s.env.Warnf("using the built-in profiles, as --offline does, because the cluster's cannot be read: %v", err)
	return found, nil
}
