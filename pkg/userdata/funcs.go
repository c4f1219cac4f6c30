package userdata

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"text/template"

	"github.com/BurntSushi/toml"
	"sigs.k8s.io/yaml"
)

// funcs returns what a profile's templates may call besides Sprig and toYaml.
func funcs() template.FuncMap {
	return template.FuncMap{
		"shellQuote":   quoting(shellQuote),
		"envQuote":     quoting(envQuote),
		"systemdQuote": quoting(systemdQuote),
		"tomlQuote":    quoting(tomlQuote),

		"toToml":        toTOML,
		"fromYaml":      decoding[map[string]any](unmarshalYAML),
		"fromYamlArray": decoding[[]any](unmarshalYAML),
		"fromJson":      decoding[map[string]any](json.Unmarshal),
		"fromJsonArray": decoding[[]any](json.Unmarshal),
		"fromToml":      decoding[map[string]any](toml.Unmarshal),
	}
}

// quoting lets a quote function take a number or a boolean too.
func quoting(quote func(string) string) func(any) (string, error) {
	return func(value any) (string, error) {
		if value == nil {
			return quote(""), nil
		}
		text := fmt.Sprint(value)
		if strings.ContainsRune(text, 0) {
			return "", errors.New("the text holds a NUL byte, which cannot be quoted")
		}
		return quote(text), nil
	}
}

// shellQuote makes text one word of a POSIX shell.
func shellQuote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

var envEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")

// envQuote makes text the value of a line in an EnvironmentFile, which a shell may also source.
func envQuote(text string) string {
	return `"` + envEscapes.Replace(text) + `"`
}

var systemdEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "%", "%%", "$", "$$")

// systemdQuote makes text one argument of a unit's Exec line.
func systemdQuote(text string) string {
	return `"` + systemdEscapes.Replace(text) + `"`
}

// tomlQuote makes text a TOML string, which is also valid as a key.
func tomlQuote(text string) string {
	quoted, _ := toml.Marshal(text) // A string always encodes.
	return string(quoted)
}

func toTOML(value any) (string, error) {
	out, err := toml.Marshal(value)
	return string(out), err
}

func unmarshalYAML(data []byte, into any) error {
	return yaml.Unmarshal(data, into)
}

// decoding drops the decoder's own error, which may quote the text.
func decoding[T any](unmarshal func([]byte, any) error) func(string) (T, error) {
	return func(text string) (T, error) {
		var out T
		if unmarshal([]byte(text), &out) != nil {
			return out, errors.New("the text is not in that format")
		}
		return out, nil
	}
}
