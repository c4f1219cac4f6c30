// Package instancecmd holds the verbs that create, change and delete Instances.
//
// A verb checks all that it can before its first write. If a later write is
// refused all the same, it takes back the earlier ones, so a failed command
// leaves the cluster as it found it.
package instancecmd

import (
	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/env"
)

// Commands returns the verbs.
func Commands(e *env.Env) []*cobra.Command {
	return []*cobra.Command{
		installCommand(e), updateCommand(e), upgradeCommand(e), diffCommand(e), rollbackCommand(e),
		suspendCommand(e), resumeCommand(e), uninstallCommand(e),
	}
}
