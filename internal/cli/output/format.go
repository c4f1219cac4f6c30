// Package output prints what the CLI's verbs have to say: JSON and YAML for
// programs, and tables and trees for people.
//
// Text that came from a cluster or a package never moves the cursor: tables
// and trees pass it through Line.
package output

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// Format is the value of --output. The blank one is a verb's usual text.
type Format string

// The formats.
const (
	JSON Format = "json"
	YAML Format = "yaml"
	Wide Format = "wide"
	Name Format = "name"
)

// AddTo registers -o, accepting JSON, YAML and any other formats given.
func (f *Format) AddTo(cmd *cobra.Command, others ...Format) {
	value := &formatFlag{format: f, allowed: []string{string(JSON), string(YAML)}}
	for _, other := range others {
		value.allowed = append(value.allowed, string(other))
	}
	cmd.Flags().VarP(value, "output", "o", "Output format: "+strings.Join(value.allowed, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(value.allowed, cobra.ShellCompDirectiveNoFileComp)))
}

// Structured reports whether the format is one that Write prints.
func (f *Format) Structured() bool { return *f == JSON || *f == YAML }

// Write prints a value as YAML if that is the format, and otherwise as JSON.
func (f *Format) Write(out io.Writer, value any) error {
	if *f == YAML {
		text, err := yaml.Marshal(value)
		if err != nil {
			return err
		}
		_, err = out.Write(text)
		return err
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

type formatFlag struct {
	format  *Format
	allowed []string
}

func (f *formatFlag) String() string { return string(*f.format) }
func (f *formatFlag) Type() string   { return "format" }

func (f *formatFlag) Set(value string) error {
	value = strings.ToLower(value)
	if value != "" && !slices.Contains(f.allowed, value) {
		return fmt.Errorf("must be one of %s", strings.Join(f.allowed, ", "))
	}
	*f.format = Format(value)
	return nil
}
