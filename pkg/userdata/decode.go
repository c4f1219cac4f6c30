package userdata

import (
	"errors"
	"fmt"
	"net"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"planwright.dev/planwright/pkg/yamldoc"
)

// MaxValuesBytes is the size of the largest values document.
const MaxValuesBytes = 1 << 20

// maxProblems keeps the error for a file of something else entirely short.
const maxProblems = 10

// Only a key like this is repeated in an error. Anything else may be a secret on a mistyped line.
var plainKey = regexp.MustCompile(`^[A-Za-z][A-Za-z_-]{0,39}$`)

// ParseValues reads a YAML map of values, checks them and fills in the defaults.
func ParseValues(text string) (*Values, error) {
	document, err := yamldoc.Parse([]byte(text), MaxValuesBytes)
	if err != nil {
		return nil, fmt.Errorf("values: %w", err)
	}
	if len(document.Notes) > 0 {
		return nil, fmt.Errorf("values: line %d repeats a key: remove one of the two", document.Notes[0].Line)
	}
	values := &Values{}
	if err := decode(document.Root, reflect.ValueOf(values).Elem(), "values"); err != nil {
		return nil, err
	}
	values.normalize()
	if err := values.validate(); err != nil {
		return nil, err
	}
	return values, nil
}

func decode(node *yaml.Node, target reflect.Value, path string) error {
	scalar, ok := node.Kind == yaml.ScalarNode, false
	switch {
	case yamldoc.IsNull(node) || scalar && node.Value == "":
		return nil
	case target.Kind() == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return decode(node, target.Elem(), path)
	case target.Kind() == reflect.Struct && node.Kind == yaml.MappingNode:
		return decodeStruct(node, target, path)
	case target.Type() == reflect.TypeFor[map[string]any]():
		var entries map[string]any
		entries, ok = freeForm(node).(map[string]any)
		target.Set(reflect.ValueOf(entries))
	// A package's parameters are text, so numbers and booleans often arrive in quotes.
	case target.Kind() == reflect.Int32:
		number, err := strconv.ParseInt(node.Value, 10, 32)
		target.SetInt(number)
		ok = err == nil
	case target.Kind() == reflect.Bool:
		var flag bool
		flag, ok = yamldoc.Bool(node.Value)
		target.SetBool(flag)
	default:
		// The decoder's own error would quote the value.
		ok = node.Decode(target.Addr().Interface()) == nil
	}
	if !ok {
		return fmt.Errorf("%s (line %d) must be %s", path, node.Line, describe(target.Type()))
	}
	return nil
}

// freeForm makes a scalar a number or a boolean only if that prints the same again,
// so that 1.10 and 0755 stay text.
func freeForm(node *yaml.Node) any {
	switch node.Kind {
	case yaml.MappingNode:
		entries := map[string]any{}
		for key, value := range yamldoc.Entries(node) {
			entries[key.Value] = freeForm(value)
		}
		return entries
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			items[i] = freeForm(item)
		}
		return items
	}
	var typed any
	if node.Decode(&typed) == nil && (typed == nil || fmt.Sprint(typed) == node.Value) {
		return typed
	}
	return node.Value
}

func decodeStruct(node *yaml.Node, target reflect.Value, path string) error {
	var errs []error
	spelled := map[string]string{}
	for key, value := range yamldoc.Entries(node) {
		field := target.FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, key.Value) })
		switch other, twice := spelled[strings.ToLower(key.Value)]; {
		case len(errs) == maxProblems:
			return errors.Join(errs...)
		case !field.IsValid():
			errs = append(errs, unknownKey(key.Value, key.Line, target.Type(), path))
		case twice:
			errs = append(errs, fmt.Errorf("%s has both %s and %s, which are the same value: remove one", path, other, key.Value))
		default:
			spelled[strings.ToLower(key.Value)] = key.Value
			if err := decode(value, field, path+"."+key.Value); err != nil {
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(errs...)
}

func unknownKey(key string, line int, parent reflect.Type, path string) error {
	if !plainKey.MatchString(key) {
		return fmt.Errorf("%s has an unknown key at line %d", path, line)
	}
	var known []string
	for field := range parent.Fields() {
		known = append(known, keyOf(field.Name))
	}
	advice := "the keys are " + strings.Join(known, ", ")
	if parent == reflect.TypeFor[Values]() {
		advice = "a custom profile's own values go under \"extra\""
	}
	if meant := closest(key, known); meant != "" {
		advice = "did you mean " + meant + "?"
	}
	return fmt.Errorf("%s.%s (line %d) is unknown: %s", path, key, line, advice)
}

// synonyms are other tools' names for our values.
var synonyms = map[string]string{
	"kubernetesversion": "kubeVersion", "kubeletversion": "kubeVersion", "version": "kubeVersion",
	"apiendpoint": "serverURL", "apiserverendpoint": "serverURL", "endpoint": "serverURL",
	"jointoken": "token", "bootstraptoken": "token", "cahash": "caCertHash",
	"sshauthorizedkeys": "sshKeys", "usersshkeys": "sshKeys", "httpsproxy": "httpProxy", "hostname": "machineName",
}

// closest returns the known key that key was probably meant to be, or "".
func closest(key string, known []string) string {
	key = strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(key))
	if meant := synonyms[key]; slices.Contains(known, meant) {
		return meant
	}
	for _, name := range known {
		if lower := strings.ToLower(name); len(key) > 3 && (strings.Contains(lower, key) || strings.HasPrefix(key, lower)) {
			return name
		}
	}
	return ""
}

// keyOf spells a field of Values as the documentation does: CACertHash is caCertHash.
func keyOf(field string) string {
	capitals := strings.IndexFunc(field, unicode.IsLower)
	switch {
	case capitals < 0:
		capitals = len(field)
	case capitals > 1:
		capitals--
	}
	return strings.ToLower(field[:capitals]) + field[capitals:]
}

func describe(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return "a duration such as 2m"
	case t == reflect.TypeFor[net.IP]():
		return "an IP address"
	case t.Kind() == reflect.Slice:
		return "a list, each item " + describe(t.Elem())
	case t.Kind() == reflect.Map && t.Elem().Kind() != reflect.Interface:
		return "a map, each entry " + describe(t.Elem())
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Int32:
		return "a whole number"
	case t.Kind() == reflect.String:
		return "text"
	default:
		return `a map of "key: value" lines`
	}
}
