package sandbox

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"go.yaml.in/yaml/v2"

	"planwright.dev/planwright/internal/nested"
)

// KUDO was built with yaml.v2 2.3.0, the one release that does not fold long lines.
// toYaml and the dependencies hash must write what it wrote, and the switch is global.
func init() { yaml.FutureLineWrap() }

// builtins names the functions of text/template that the library does not replace.
var builtins = map[string]any{
	"and": true, "or": true, "not": true, "call": true, "index": true, "len": true,
	"eq": true, "ne": true, "lt": true, "le": true, "gt": true, "ge": true,
}

// library holds every function that a template may call, still unguarded.
var library = sync.OnceValue(func() template.FuncMap {
	funcs := sprig.TxtFuncMap()
	for name := range strings.FieldsSeq(
		"env expandenv getHostByName base dir clean ext isAbs osBase osDir osClean osExt osIsAbs") {
		delete(funcs, name)
	}
	maps.Copy(funcs, template.FuncMap{
		"toYaml": ToYAML,
		"fail":   func(message string) (string, error) { return "", Failure(message) },
		// Sprig's come in random order, which would change an object at every run.
		"keys":   sortedKeys,
		"values": sortedValues,
		// These keep the meaning that they had in Sprig 2.
		"merge": merger(false), "mergeOverwrite": merger(true), "semverCompare": semverCompare,
		// These are text/template's own, repeated here so that they are guarded.
		"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln,
		"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
	})
	return funcs
})

// ToYAML is the toYaml function: sorted keys, no folded lines, and a final newline.
func ToYAML(value any) (string, error) {
	text, err := yaml.Marshal(value)
	return string(text), err
}

func sortedKeys(dicts ...map[string]any) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = append(keys, slices.Sorted(maps.Keys(dict))...)
	}
	return keys
}

func sortedValues(dict map[string]any) []any {
	values := make([]any, 0, len(dict))
	for _, key := range sortedKeys(dict) {
		values = append(values, dict[key])
	}
	return values
}

// function is a template function, and what its guard needs to know about it.
type function struct {
	impl reflect.Value
	// extra functions are the caller's, whose errors are fit to show.
	extra bool
	reach reach
	// mutates says that the function changes its first argument.
	mutates bool
	// random says that two calls with the same arguments may differ.
	random bool
	// adapt replaces an argument, given its position.
	adapt func(i int, arg any) any
	// forecast is set if the work or the result can be far larger than the arguments.
	forecast forecast
}

// reach says how much of its arguments a function looks at.
type reach int

const (
	// deep functions may read all of every argument, and return new values.
	deep reach = iota
	// shallow functions return a new list or dict of existing values.
	shallow
	// passing functions return an existing value, or a small one.
	passing
)

func lookUp(name string, extra template.FuncMap) (function, bool) {
	if impl, ok := extra[name]; ok {
		return function{impl: reflect.ValueOf(impl), extra: true}, true
	}
	f, ok := functions()[name]
	return f, ok
}

var functions = sync.OnceValue(func() map[string]function {
	all := map[string]function{}
	for name, impl := range library() {
		all[name] = function{impl: reflect.ValueOf(impl)}
	}
	// describe applies to each name and to its must variant, if it has one.
	describe := func(names string, edit func(*function)) {
		for name := range strings.FieldsSeq(names) {
			for _, variant := range []string{name, "must" + strings.ToUpper(name[:1]) + name[1:]} {
				if f, ok := all[variant]; ok {
					edit(&f)
					all[variant] = f
				}
			}
		}
	}
	describe("list tuple append push prepend rest initial reverse compact concat pluck pick omit keys values",
		func(f *function) { f.reach = shallow })
	describe("get set unset hasKey dig first last slice default empty coalesce all any ternary kindOf kindIs typeOf typeIs typeIsLike",
		func(f *function) { f.reach = passing })
	describe("set unset sortAlpha", func(f *function) { f.mutates = true })
	describe("merge mergeOverwrite", func(f *function) { f.mutates, f.adapt = true, copySources })
	describe("int int64 add add1 sub mul div mod min max biggest", func(f *function) { f.adapt = decimalInteger })
	describe("slice", func(f *function) { f.adapt = decimalIndex })
	describe("camelcase", func(f *function) { f.adapt = lowerCase })
	describe("float64 addf add1f subf mulf divf minf maxf floor ceil round", func(f *function) { f.adapt = plainFloat })
	describe(`now uuidv4 shuffle randInt randAlpha randAlphaNum randAscii randNumeric randBytes bcrypt htpasswd encryptAES
		genPrivateKey genCA genCAWithKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey`,
		func(f *function) { f.random = true })
	for names, forecast := range forecasts {
		describe(names, func(f *function) { f.forecast = forecast })
	}
	return all
})

// copySources keeps a merge from reaching its own destination through a source,
// which would never end.
func copySources(i int, arg any) any {
	if i == 0 {
		return arg
	}
	return nested.Clone(arg)
}

func plainFloat(_ int, arg any) any {
	if whole, ok := arg.(Whole); ok {
		return float64(whole)
	}
	return arg
}
