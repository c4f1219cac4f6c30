// Package plancmd holds the verbs that show and steer an Instance's plans.
//
// Each verb that steers a run is an edit of spec.planExecution, which anybody
// can also make with kubectl. It acts on the run that it read, and on no later one.
package plancmd

import (
	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/env"
)

// Commands returns `plan` and its verbs.
func Commands(e *env.Env) []*cobra.Command {
	return []*cobra.Command{env.Group("plan", "Show, start and steer an Instance's plans",
		statusCommand(e), historyCommand(e), logsCommand(e),
		triggerCommand(e), cancelCommand(e), retryCommand(e), approveCommand(e),
	)}
}
