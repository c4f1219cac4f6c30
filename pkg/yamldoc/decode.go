package yamldoc

import (
	"reflect"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Decode fills the struct that out points to, by its JSON tags, and returns every
// value of the wrong shape. The API types have only JSON tags, and going through
// JSON would lose both the spelling of scalars and their lines.
//
// Keys match in any case, as they do in encoding/json, and an unknown key adds a
// note. A *yaml.Node field receives the value as it is.
func (d *Document) Decode(out any) []*Problem {
	decoder := decoder{document: d}
	decoder.value(d.Root, reflect.ValueOf(out).Elem(), "the file")
	return decoder.problems
}

type decoder struct {
	document *Document
	problems []*Problem
}

var nodeType = reflect.TypeFor[*yaml.Node]()

func (d *decoder) value(n *yaml.Node, out reflect.Value, name string) {
	if out.Type() == nodeType {
		out.Set(reflect.ValueOf(n))
		return
	}
	if IsNull(n) {
		return
	}
	switch out.Kind() {
	case reflect.Pointer:
		out.Set(reflect.New(out.Type().Elem()))
		d.value(n, out.Elem(), name)
	case reflect.Struct:
		if d.expect(n.Kind == yaml.MappingNode, n, name, "a map of `key: value` lines") {
			d.fields(n, out)
		}
	case reflect.Map:
		if d.expect(n.Kind == yaml.MappingNode, n, name, "a map of `key: value` lines") {
			d.entries(n, out)
		}
	case reflect.Slice:
		if d.expect(n.Kind == yaml.SequenceNode, n, name, "a list") {
			out.Set(reflect.MakeSlice(out.Type(), len(n.Content), len(n.Content)))
			for i, item := range n.Content {
				d.value(item, out.Index(i), "an item of "+name)
			}
		}
	default:
		d.scalar(n, out, name)
	}
}

func (d *decoder) scalar(n *yaml.Node, out reflect.Value, name string) {
	switch {
	case out.Kind() == reflect.Bool:
		value, ok := Bool(n.Value)
		d.expect(ok, n, name, "true or false")
		out.SetBool(value)
	case out.CanInt():
		value, err := strconv.ParseInt(n.Value, 10, out.Type().Bits())
		d.expect(err == nil, n, name, "a whole number")
		out.SetInt(value)
	default:
		d.expect(n.Kind == yaml.ScalarNode, n, name, "text; put it in quotes")
		out.SetString(n.Value)
	}
}

func (d *decoder) fields(n *yaml.Node, out reflect.Value) {
	fields := fieldsOf(out.Type())
	for key, value := range Entries(n) {
		if index, known := fields[strings.ToLower(key.Value)]; known {
			d.value(value, out.FieldByIndex(index), key.Value)
		} else {
			d.document.Notes = append(d.document.Notes, Problemf(key.Line, "unknown key %q is ignored", key.Value))
		}
	}
}

func (d *decoder) entries(n *yaml.Node, out reflect.Value) {
	out.Set(reflect.MakeMap(out.Type()))
	for key, value := range Entries(n) {
		item := reflect.New(out.Type().Elem()).Elem()
		d.value(value, item, key.Value)
		out.SetMapIndex(reflect.ValueOf(key.Value), item)
	}
}

func (d *decoder) expect(ok bool, n *yaml.Node, name, shape string) bool {
	if !ok {
		d.problems = append(d.problems, Problemf(n.Line, "%s must be %s", name, shape))
	}
	return ok
}

var fieldsByType sync.Map

// fieldsOf maps a struct's lower-cased JSON names, embedded ones too, to field indexes.
func fieldsOf(t reflect.Type) map[string][]int {
	if cached, ok := fieldsByType.Load(t); ok {
		return cached.(map[string][]int)
	}
	fields := map[string][]int{}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[strings.ToLower(name)] = field.Index
		}
	}
	fieldsByType.Store(t, fields)
	return fields
}
