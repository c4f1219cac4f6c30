package pkgcmd

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/output"
	"planwright.dev/planwright/internal/cli/source"
	"planwright.dev/planwright/pkg/packages"
)

func verifyCommand(e *env.Env) *cobra.Command {
	var (
		from   source.Flags
		format output.Format
		checks []string
	)
	cmd := &cobra.Command{
		Use:   "verify [PACKAGE]",
		Short: "Check a package and render each of its plans",
		Long: `Check a package and render each of its plans, without a cluster. Each fault is reported with its
file and line. Dependencies that are named by a path are checked too. The exit code is 1 if there is an error.

` + source.Help,
		Example: e.Example(`
			$ package verify ./operator

			# Also demand a description and a type for each parameter
			$ package verify ./operator --param-checks desc,type`),
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			style, err := styleChecks(checks)
			if err != nil {
				return err
			}
			p, err := load(cmd, e, &from, args)
			result, err := verify(cmd.Context(), p, err, style)
			if err != nil {
				return err
			}
			if err := result.print(e, format); err != nil || format.Structured() {
				return err
			}
			fmt.Fprintln(e.Out, "package is valid")
			return nil
		},
	}
	from.AddTo(cmd.Flags())
	from.Complete(e, cmd)
	format.AddTo(cmd)
	cmd.Flags().StringSliceVar(&checks, "param-checks", nil, fmt.Sprintf("Further checks of params.yaml: any of %v", packages.StyleChecks))
	completeFlag(cmd, "param-checks", packages.StyleChecks...)
	return cmd
}

func styleChecks(names []string) ([]packages.StyleCheck, error) {
	var checks []packages.StyleCheck
	for _, name := range names {
		if !slices.Contains(packages.StyleChecks, packages.StyleCheck(name)) {
			return nil, fmt.Errorf("unknown parameter check %q; the checks are %v", name, packages.StyleChecks)
		}
		checks = append(checks, packages.StyleCheck(name))
	}
	return checks, nil
}

// verdict is what verify and create print. Its first three fields are KUDO's.
type verdict struct {
	Valid    bool               `json:"valid"`
	Errors   []string           `json:"errors"`
	Warnings []string           `json:"warnings"`
	Findings []packages.Finding `json:"findings"`
	Archive  string             `json:"archive,omitempty"`
	Digest   string             `json:"digest,omitempty"`
}

// verify judges the outcome of loading a package. A package too broken to load
// has findings like any other; failing to find it at all is an error.
func verify(ctx context.Context, p *packages.Package, loadErr error, style []packages.StyleCheck) (*verdict, error) {
	result := &verdict{Valid: true, Errors: []string{}, Warnings: []string{}, Findings: []packages.Finding{}}
	if loadErr != nil {
		return result, result.addInvalid(loadErr)
	}
	resolved, err := packages.Resolve(ctx, p, packages.FindLocal)
	result.add(p.Origin, packages.Verify(p, style...))
	if err != nil {
		return result, result.addInvalid(err)
	}
	for _, dependency := range resolved.Dependencies {
		result.add(dependency.Origin, packages.Verify(dependency, style...))
	}
	return result, nil
}

// addInvalid takes the findings that an error holds, and returns any other error.
func (v *verdict) addInvalid(err error) error {
	invalid, ok := errors.AsType[*packages.InvalidError](err)
	if !ok {
		return err
	}
	v.add(invalid.Origin, invalid.Findings)
	return nil
}

func (v *verdict) add(origin string, findings []packages.Finding) {
	for _, finding := range findings {
		if source.IsPackageDir(origin) {
			finding.File = filepath.Join(origin, finding.File)
		} else {
			finding.File = origin + "/" + finding.File
		}
		v.Findings = append(v.Findings, finding)
		if finding.Severity == packages.Error {
			v.Valid, v.Errors = false, append(v.Errors, finding.String())
		} else {
			v.Warnings = append(v.Warnings, finding.String())
		}
	}
}

// print writes the findings, errors last where they catch the eye, and fails if there is one.
func (v *verdict) print(e *env.Env, format output.Format) error {
	if format.Structured() {
		if err := format.Write(e.Out, v); err != nil {
			return err
		}
	} else {
		palette := output.Palette(env.Color(e.Out))
		for i, finding := range slices.Concat(v.Warnings, v.Errors) {
			color := output.Red
			if i < len(v.Warnings) {
				color = output.Yellow
			}
			for line := range strings.SplitSeq(finding, "\n") {
				fmt.Fprintln(e.Out, palette.Paint(color, output.Line(line)))
			}
		}
	}
	switch len(v.Errors) {
	case 0:
		return nil
	case 1:
		return errors.New("found 1 package verification error")
	}
	return fmt.Errorf("found %d package verification errors", len(v.Errors))
}
