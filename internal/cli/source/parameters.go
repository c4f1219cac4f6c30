package source

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"planwright.dev/planwright/internal/cli/env"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/params"
	"planwright.dev/planwright/pkg/yamldoc"
)

// Parameters are the flags that give parameters their values. A later file
// wins over an earlier one, and -p wins over any file.
type Parameters struct {
	pairs []string
	files []string
	// read holds the files once they are parsed, since a pipe can be read only once.
	read []parameterFile
}

type parameterFile struct {
	name     string
	values   map[string]string
	warnings []*yamldoc.Problem
}

// AddTo registers -p and -P.
func (p *Parameters) AddTo(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&p.pairs, "parameter", "p", nil, "A parameter's value, as NAME=VALUE; may be repeated, and wins over -P")
	flags.StringArrayVarP(&p.files, "parameter-file", "P", nil, "A YAML file of NAME: value lines; may be repeated")
	_ = cobra.MarkFlagFilename(flags, "parameter-file", "yaml", "yml", "json")
}

// ValuesFor returns every value as it was typed, except that in a file, words such as
// yes and True give a switch the value true. It also prints the files' warnings.
func (p *Parameters) ValuesFor(e *env.Env, spec *kudo.OperatorVersionSpec) (map[string]string, error) {
	values, err := p.merge(params.SwitchesOf(spec))
	for _, file := range p.read {
		for _, warning := range file.warnings {
			e.Warnf("%s: %v", file.name, warning)
		}
	}
	return values, err
}

func (p *Parameters) merge(switches params.Switches) (map[string]string, error) {
	for _, name := range p.files[len(p.read):] {
		file, err := readParameterFile(name)
		if err != nil {
			return nil, fmt.Errorf("parameter file %s: %w", name, err)
		}
		p.read = append(p.read, file)
	}
	values := map[string]string{}
	for _, file := range p.read {
		maps.Copy(values, file.values)
	}
	for name, text := range values {
		values[name] = switches.Settle(name, text)
	}
	for i, pair := range p.pairs {
		name, value, found := strings.Cut(pair, "=")
		// These errors give a position, because the argument may be a password.
		switch {
		case !found || name == "":
			return nil, fmt.Errorf("-p number %d is not of the form NAME=VALUE", i+1)
		case value == "":
			return nil, fmt.Errorf(`-p %s= has an empty value, as an unset shell variable would give; to mean it, put %s: "" in a -P file`, name, name)
		case !utf8.ValidString(pair):
			return nil, fmt.Errorf("-p number %d is not UTF-8 text; encode binary values with base64", i+1)
		}
		values[name] = value
	}
	return values, nil
}

func readParameterFile(name string) (parameterFile, error) {
	file, err := os.Open(name)
	if err != nil {
		return parameterFile{}, errors.Unwrap(err) // The caller names the file.
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, params.MaxFileBytes+1))
	if err != nil {
		return parameterFile{}, err
	}
	document, err := yamldoc.Parse(content, params.MaxFileBytes)
	if err != nil {
		return parameterFile{}, err
	}
	parsed := parameterFile{name: name, warnings: document.Notes}
	for _, value := range yamldoc.Entries(document.Root) {
		parsed.warnings = append(parsed.warnings, params.Surprises(value)...)
	}
	parsed.values, err = params.FromDocument(document)
	return parsed, err
}
