package sandbox

import (
	"reflect"
	"strconv"
	"strings"

	semver1 "github.com/Masterminds/semver"
)

// KUDO's templates were written for Sprig 2. Where Sprig 3 would quietly give one of
// them another result, the function keeps its old meaning.

// decimalInteger reads text as Sprig 2 did. Sprig 3 takes "010" for octal, and "08" for zero.
func decimalInteger(i int, arg any) any {
	text, ok := arg.(string)
	if !ok {
		return plainFloat(i, arg)
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return int64(0)
	}
	return n
}

func decimalIndex(i int, arg any) any {
	if i == 0 {
		return arg
	}
	return decimalInteger(i, arg)
}

// lowerCase makes camelcase change every letter that does not start a word.
func lowerCase(_ int, arg any) any { return strings.ToLower(arg.(string)) }

// merger returns merge or mergeOverwrite. In Sprig 2 an empty value, such as an
// unset parameter, replaces nothing. mustMerge and mustMergeOverwrite are Sprig 3's.
func merger(overwrite bool) func(map[string]any, ...map[string]any) any {
	return func(to map[string]any, sources ...map[string]any) any {
		if to == nil {
			to = map[string]any{}
		}
		for _, from := range sources {
			mergeInto(to, from, overwrite)
		}
		return to
	}
}

func mergeInto(to, from map[string]any, overwrite bool) {
	for key, value := range from {
		inner, isDict := value.(map[string]any)
		existing, _ := to[key].(map[string]any)
		switch {
		case isDict && existing != nil:
			mergeInto(existing, inner, overwrite)
		case value == nil && overwrite, !isEmpty(value) && (overwrite || isEmpty(to[key])):
			to[key] = value
		}
	}
}

func isEmpty(value any) bool {
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.Invalid:
		return true
	case reflect.Map, reflect.Slice:
		return v.Len() == 0
	default:
		return v.IsZero()
	}
}

// semverCompare reads a short version as Sprig 2 did: 1.2.3 is ">1.2", and not "<=1.2".
func semverCompare(constraint, version string) (bool, error) {
	c, err := semver1.NewConstraint(constraint)
	if err != nil {
		return false, advice(`the first argument must be a constraint, such as ">=1.2.0, <2.0.0"`)
	}
	v, err := semver1.NewVersion(version)
	if err != nil {
		return false, advice("the second argument must be a version, such as 1.2.3")
	}
	return c.Check(v), nil
}
