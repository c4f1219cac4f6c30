// Package replicationcmd holds the verbs that subscribe a cluster to another, and show how that goes.
package replicationcmd

import (
	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/env"
)

// Commands returns the replication verbs.
func Commands(e *env.Env) []*cobra.Command {
	return []*cobra.Command{env.Group("replication", "Copy Instances from other clusters", addCommand(e), statusCommand(e))}
}
