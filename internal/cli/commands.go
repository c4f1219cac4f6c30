package cli

import (
	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/initcmd"
	"planwright.dev/planwright/internal/cli/inspectcmd"
	"planwright.dev/planwright/internal/cli/instancecmd"
	"planwright.dev/planwright/internal/cli/pkgcmd"
	"planwright.dev/planwright/internal/cli/plancmd"
	"planwright.dev/planwright/internal/cli/profilecmd"
	"planwright.dev/planwright/internal/cli/replicationcmd"
	"planwright.dev/planwright/internal/cli/repocmd"
)

// verbs lists the packages that contribute commands.
var verbs = []func(*env.Env) []*cobra.Command{
	// One line for each package.
	initcmd.Commands,
	inspectcmd.Commands,
	instancecmd.Commands,
	pkgcmd.Commands,
	plancmd.Commands,
	profilecmd.Commands,
	replicationcmd.Commands,
	repocmd.Commands,
}
