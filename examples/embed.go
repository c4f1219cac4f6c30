// Package examples embeds the example packages, which the CLI installs by name.
package examples

import "embed"

// FS holds a folder for each package.
//
//go:embed */operator.yaml */params.yaml */templates
var FS embed.FS
