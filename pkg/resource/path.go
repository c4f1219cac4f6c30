package resource

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"planwright.dev/planwright/internal/nested"
)

// A path leads to one place in an object. A path that a person or the API
// server wrote may lead to several, which expand lists.
type path []step

// A step enters a map by field, or a list by keys or by index.
type step struct {
	field string
	// keys selects the items that have these values. The key "" stands for a
	// scalar item itself. No keys at all, as in [*], selects every item.
	keys    map[string]any
	index   int
	byIndex bool
}

func fieldPath(fields ...string) path {
	p := make(path, len(fields))
	for i, field := range fields {
		p[i].field = field
	}
	return p
}

func (s step) isField() bool { return s.keys == nil && !s.byIndex }

// with returns a longer path that shares nothing with p.
func (p path) with(s step) path { return append(slices.Clip(p), s) }

// fields returns the path's field names, without its list items.
func (p path) fields() []string {
	var names []string
	for _, s := range p {
		if s.isField() {
			names = append(names, s.field)
		}
	}
	return names
}

// within reports whether the path lies at or under the named fields, in whichever list items.
func (p path) within(fields ...string) bool {
	names := p.fields()
	return len(names) >= len(fields) && slices.Equal(names[:len(fields)], fields)
}

// String spells the path so that parsePath, and thus ignore-fields, reads it back.
func (p path) String() string {
	var b strings.Builder
	for i, s := range p {
		switch {
		case s.byIndex:
			b.WriteString("[" + strconv.Itoa(s.index) + "]")
		case s.keys != nil:
			var pairs []string
			for _, key := range slices.Sorted(maps.Keys(s.keys)) {
				pairs = append(pairs, key+"="+quoteIfNeeded(text(s.keys[key])))
			}
			b.WriteString("[" + strings.Join(pairs, ",") + "]")
		case quoteIfNeeded(s.field) != s.field || strings.Contains("."+s.field+".", ".."):
			b.WriteString("[" + strconv.Quote(s.field) + "]")
		default:
			if i > 0 {
				b.WriteByte('.')
			}
			b.WriteString(s.field)
		}
	}
	return b.String()
}

func quoteIfNeeded(word string) string {
	special := func(r rune) bool { return !strconv.IsPrint(r) || strings.ContainsRune(` []"',=\*`, r) }
	if word == "" || strings.ContainsFunc(word, special) {
		return strconv.Quote(word)
	}
	return word
}

// spell returns the paths as sorted text, without repeats.
func spell(paths []path) []string {
	var out []string
	for _, p := range paths {
		out = append(out, p.String())
	}
	slices.Sort(out)
	return slices.Compact(out)
}

// defaultProtocol is the one list key that built-in kinds let a manifest omit.
const defaultProtocol = "TCP"

// selects reports whether the step's keys pick the list item. A key that the
// item omits is taken to have been defaulted, provided that another one matches.
func (s step) selects(item any) bool {
	if want, ok := s.keys[""]; ok {
		return text(want) == text(item)
	}
	matched := len(s.keys) == 0
	for key, want := range s.keys {
		got := nested.AsMap(item)[key]
		switch {
		case got == nil && key == "protocol" && want != defaultProtocol:
			return false
		case got == nil:
			matched = matched || want == ""
		case text(got) != text(want):
			return false
		default:
			matched = true
		}
	}
	return matched
}

// position returns where in the list the step leads, or -1.
func (s step) position(list []any) int {
	switch {
	case s.keys != nil:
		return slices.IndexFunc(list, s.selects)
	case s.byIndex && s.index < len(list):
		return s.index
	}
	return -1
}

// get returns the child that the step leads to, or nil.
func (s step) get(parent any) any {
	if s.isField() {
		return nested.AsMap(parent)[s.field]
	}
	if i := s.position(nested.AsList(parent)); i >= 0 {
		return nested.AsList(parent)[i]
	}
	return nil
}

func (p path) get(value any) any {
	for _, s := range p {
		value = s.get(value)
	}
	return value
}

// set stores a value under parent, or removes what is there if the value is
// nil, and returns the parent. It creates missing maps on the way, but no list
// item other than the value itself.
func (p path) set(parent, value any) any {
	if len(p) == 0 {
		return value
	}
	s := p[0]
	child := p[1:].set(s.get(parent), value)
	if s.isField() {
		m := nested.AsMap(parent)
		switch {
		case child == nil:
			delete(m, s.field)
		case m == nil:
			return map[string]any{s.field: child}
		default:
			m[s.field] = child
		}
		return parent
	}
	list := nested.AsList(parent)
	switch i := s.position(list); {
	case i >= 0 && child == nil:
		return slices.Delete(list, i, i+1)
	case i >= 0:
		list[i] = child
	case child != nil && len(p) == 1:
		return append(list, child)
	}
	return parent
}

// expand returns the places in value that a written path leads to. It reads
// the path in the light of the value: data.app.conf finds the key "app.conf",
// and containers.web finds the item named web.
func (p path) expand(value any) []path {
	if value == nil {
		return nil
	}
	if len(p) == 0 {
		return []path{nil}
	}
	var found []path
	follow := func(s step, child any, rest path) {
		for _, tail := range rest.expand(child) {
			found = append(found, append(path{s}, tail...))
		}
	}
	first := p[0]
	for i, item := range nested.AsList(value) {
		if s, ok := first.picks(i, item); ok {
			follow(s, item, p[1:])
		}
	}
	m := nested.AsMap(value)
	if first.keys != nil && len(first.keys) == 0 {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			follow(step{field: key}, m[key], p[1:])
		}
	}
	key := ""
	for i := 0; i < len(p) && p[i].isField(); i++ {
		if key += p[i].field; m[key] != nil {
			follow(step{field: key}, m[key], p[i+1:])
		}
		key += "."
	}
	return found
}

// picks reports whether a written step means the item at index i, and returns
// the step that finds that item again in another copy of the list.
func (s step) picks(i int, item any) (step, bool) {
	if len(s.keys) > 0 {
		return s, s.selects(item)
	}
	exact := step{index: i, byIndex: true}
	name := nested.String(nested.AsMap(item), "name")
	if name != "" {
		exact = step{keys: map[string]any{"name": name}}
	}
	if s.isField() {
		return exact, s.field == name || s.field == strconv.Itoa(i)
	}
	return exact, !s.byIndex || s.index == i
}
