package sandbox

import (
	"reflect"
	"strconv"
	"strings"
)

// What an element of a list and an entry of a dict occupy, apart from their content.
const (
	elementBytes = 16
	entryBytes   = 64
)

// Whole is a whole number that computes and compares as a float64, which is how
// KUDO's templates saw numbers, but prints as 1000000 and not as 1e+06.
type Whole float64

func (w Whole) String() string { return strconv.FormatInt(int64(w), 10) }

// MarshalYAML makes toYaml print what String does.
func (w Whole) MarshalYAML() (any, error) { return int64(w), nil }

// measure estimates the size of a value when written out in full, so a part that
// it holds twice counts twice. It gives up as soon as a limit is passed.
func measure(v reflect.Value) (int, error) {
	var r ruler
	err := r.add(v, 0)
	return r.bytes, err
}

type ruler struct{ bytes int }

func (r *ruler) add(v reflect.Value, depth int) error {
	if depth > MaxDepth {
		return errNesting
	}
	var err error
	switch v.Kind() {
	case reflect.Interface:
		return r.add(v.Elem(), depth)
	case reflect.String:
		r.bytes += v.Len()
		if depth > 0 {
			// YAML indents each line.
			r.bytes += 2 * depth * strings.Count(v.String(), "\n")
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			r.bytes += v.Len()
			break
		}
		r.bytes += v.Len() * (elementBytes + 2*depth)
		for i := 0; i < v.Len() && err == nil; i++ {
			err = r.add(v.Index(i), depth+1)
		}
	case reflect.Map:
		r.bytes += v.Len() * (entryBytes + 2*depth)
		for entries := v.MapRange(); err == nil && entries.Next(); {
			if err = r.add(entries.Key(), depth+1); err == nil {
				err = r.add(entries.Value(), depth+1)
			}
		}
	case reflect.Struct:
		for i := 0; i < v.NumField() && err == nil; i++ {
			err = r.add(v.Field(i), depth+1)
		}
	case reflect.Pointer:
		// Only what semver returns points at text that a template chose.
		if v.CanInterface() {
			err = r.add(v.Elem(), depth+1)
		}
	}
	if err == nil && r.bytes > MaxValueBytes {
		return errValue
	}
	return err
}

// shallowSize is what a list or a dict occupies without its content.
func shallowSize(v reflect.Value) int {
	switch v = concrete(v); v.Kind() {
	case reflect.Slice:
		return v.Len() * elementBytes
	case reflect.Map:
		return v.Len() * entryBytes
	default:
		return 0
	}
}

func concrete(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Interface {
		return v.Elem()
	}
	return v
}
