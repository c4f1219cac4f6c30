package render

import (
	"encoding/base64"
	"fmt"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"planwright.dev/planwright/internal/nested"
	"planwright.dev/planwright/pkg/resource"
)

// Fill returns a copy of the artifact's manifest that holds the file. No error quotes the content.
func (a Artifact) Fill(content []byte) (map[string]any, error) {
	if len(content) > MaxPipeFileBytes {
		return nil, fmt.Errorf("file %s is larger than the %d MiB that a Secret or a ConfigMap holds", a.Path, MaxPipeFileBytes>>20)
	}
	entries := map[string]string{}
	if !a.Env {
		entries[path.Base(a.Path)] = string(content)
	} else if err := readEnv(string(content), entries); err != nil {
		return nil, fmt.Errorf("file %s: %w", a.Path, err)
	}

	manifest := runtime.DeepCopyJSON(a.Object.Manifest)
	secret, field := kindOf(manifest) == resource.SecretKind, "data"
	if !secret && !a.Env {
		field = "binaryData"
	}
	for key, value := range entries {
		if secret || !a.Env {
			value = base64.StdEncoding.EncodeToString([]byte(value))
		}
		nested.EnsureMap(manifest, field)[key] = value
	}
	return manifest, nil
}

// readEnv reads KEY=VALUE lines as kubectl's --from-env-file does: all that follows
// the first = is the value, quotes and spaces included.
func readEnv(text string, entries map[string]string) error {
	number := 0
	for line := range strings.SplitSeq(plainText(text), "\n") {
		number++
		line = strings.TrimLeftFunc(line, unicode.IsSpace)
		if line == "" || line[0] == '#' {
			continue
		}
		key, value, ok := strings.Cut(line, "=")
		switch {
		case !utf8.ValidString(line):
			return fmt.Errorf("line %d is not UTF-8 text", number)
		case !ok:
			return fmt.Errorf("line %d is not KEY=VALUE", number)
		case len(validation.IsConfigMapKey(key)) > 0:
			return fmt.Errorf("line %d: the key must consist of letters, digits, '.', '_' and '-', with no `export` before it and no space after it", number)
		}
		entries[key] = value
	}
	return nil
}
