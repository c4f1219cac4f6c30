package sandbox

import (
	"errors"
	"reflect"
	"strings"
	"text/template"
	"time"
)

const (
	// callSteps is the cost of calling any function, which goes through reflection.
	callSteps = 5
	// bytesPerStep converts reading a value into steps.
	bytesPerStep = 64
)

// machine runs one execution at a time. Template functions cannot be told which
// execution calls them, so each machine has its own, bound to it once.
type machine struct {
	templates *template.Template
	execution
}

// execution is the state of one run of one template.
type execution struct {
	*Session
	template *Template
	started  time.Time
	text     strings.Builder
	depth    int
	calls    map[call]int
	// pendingKeys are the `once` keys whose values are being evaluated, innermost last.
	pendingKeys []string
}

func (s *Set) newMachine() any {
	m := &machine{}
	funcs := template.FuncMap{stepHook: m.step, enterHook: m.enter, leaveHook: m.leave, readHook: m.read, madeHook: m.made}
	for name := range s.lookups {
		funcs[name] = func(key string) (string, error) { return m.lookUp(name, key) }
	}
	if s.lookups[recallHook] {
		funcs[recallHook], funcs[rememberHook] = m.recall, m.remember
	}
	for name, f := range s.funcs {
		funcs[name] = m.guard(name, f)
	}
	m.templates = template.New("").Option("missingkey=error").Funcs(funcs)
	for name, tree := range s.trees {
		template.Must(m.templates.AddParseTree(name, tree))
	}
	return m
}

// Write collects the output.
func (e *execution) Write(p []byte) (int, error) {
	if e.output += len(p); e.output > MaxOutputBytes {
		return 0, errOutput
	}
	return e.text.Write(p)
}

func (e *execution) spend(steps int) error {
	if e.steps += steps; e.steps > MaxSteps {
		return errSteps
	}
	if e.elapsed+time.Since(e.started) > MaxDuration {
		return errDuration
	}
	return nil
}

func (e *execution) allocate(bytes int) error {
	if bytes > MaxValueBytes {
		return errValue
	}
	if e.allocated += bytes; e.allocated > MaxAllocatedBytes {
		return errAllocated
	}
	return e.spend(bytes / bytesPerStep)
}

func (e *execution) lookUp(function, key string) (string, error) {
	lookup := e.Lookups[function]
	if lookup == nil {
		return "", errors.New("it is not available here")
	}
	if err := e.spend(callSteps + len(key)/bytesPerStep); err != nil {
		return "", err
	}
	return lookup(key)
}

// step pays for a loop body or a template that is about to run.
func (e *execution) step(steps int) (string, error) {
	return "", e.spend(steps)
}

// enter and leave surround a template call that is the given number of blocks deep.
func (e *execution) enter(depth int) (string, error) {
	if e.depth += depth; e.depth > MaxDepth {
		return "", errDepth
	}
	return "", nil
}

func (e *execution) leave(depth int) string {
	e.depth -= depth
	return ""
}

// read passes on a value that text/template is about to print or compare, if it is safe to.
func (e *execution) read(value any) (any, error) {
	size, err := measure(reflect.ValueOf(value))
	if err != nil {
		return nil, err
	}
	return value, e.spend(1 + size/bytesPerStep)
}

// made passes on the result of a method, which no guard has seen.
func (e *execution) made(value any) (any, error) {
	size, err := measure(reflect.ValueOf(value))
	if err != nil {
		return nil, err
	}
	return value, e.allocate(size)
}
