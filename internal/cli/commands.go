package cli

import (
	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/initcmd"
	"planwright.dev/planwright/internal/cli/pkgcmd"
	"planwright.dev/planwright/internal/cli/profilecmd"
	"planwright.dev/planwright/internal/cli/repocmd"
)

// verbs lists the packages that contribute commands.
var verbs = []func(*env.Env) []*cobra.Command{
	// One line for each package.
	initcmd.Commands,
	pkgcmd.Commands,
	profilecmd.Commands,
	repocmd.Commands,
}
