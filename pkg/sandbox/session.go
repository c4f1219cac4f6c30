package sandbox

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"planwright.dev/planwright/internal/nested"
)

// The limits of a Session.
const (
	// MaxOutputBytes bounds the text that templates write.
	MaxOutputBytes = 32 << 20
	// MaxValueBytes bounds any one string, list or dict.
	MaxValueBytes = 8 << 20
	// MaxAllocatedBytes bounds the sum of what functions return.
	MaxAllocatedBytes = 128 << 20
	// MaxSteps bounds the work. A step is about one word of a template evaluated.
	MaxSteps = 10_000_000
	// MaxDepth bounds nested blocks and template calls together, and the nesting of a value.
	MaxDepth = 500
	// MaxDuration backs MaxSteps up. It is generous because, unlike steps, time
	// depends on what else the machine is doing.
	MaxDuration = 15 * time.Second
)

// ErrLimit is wrapped by every error that reports an exceeded limit.
var ErrLimit = errors.New("limit exceeded")

var (
	errOutput    = fmt.Errorf("%w: more than %d MiB of text rendered", ErrLimit, MaxOutputBytes>>20)
	errValue     = fmt.Errorf("%w: a value would be larger than %d MiB", ErrLimit, MaxValueBytes>>20)
	errAllocated = fmt.Errorf("%w: functions returned more than %d MiB in all", ErrLimit, MaxAllocatedBytes>>20)
	errSteps     = fmt.Errorf("%w: more than %d steps; look for a runaway loop, or costly functions in one", ErrLimit, MaxSteps)
	errDepth     = fmt.Errorf("%w: blocks and template calls nest more than %d deep; look for endless recursion", ErrLimit, MaxDepth)
	errNesting   = fmt.Errorf("%w: a value contains itself, or nests more than %d deep", ErrLimit, MaxDepth)
	errDuration  = fmt.Errorf("%w: rendering took more than %s", ErrLimit, MaxDuration)
)

// Session is a series of executions that share one set of limits. A template
// that runs twice in a Session draws the same random values both times.
// The zero value is ready to use. It is not safe for concurrent use.
type Session struct {
	// Once backs the `once` function. Without it, calling `once` is an error.
	Once *Once
	// Lookups backs the functions named to ParseForSession. One may itself call Execute.
	Lookups map[string]func(key string) (string, error)

	steps, allocated, output int
	// elapsed counts only time inside templates, not the caller's between them.
	elapsed time.Duration
	drawn   map[draw][]reflect.Value
}

// call is a function with its arguments.
type call struct{ function, args string }

// draw is the nth time that one execution of a template made a call.
type draw struct {
	template *Template
	call
	nth int
}

// Execute renders the template. The error is an *Error.
func (s *Session) Execute(t *Template, data any) (string, error) {
	m := t.set.machines.Get().(*machine)
	defer t.set.machines.Put(m)
	m.execution = execution{Session: s, template: t, started: time.Now()}
	if t.set.mutates {
		data = nested.Clone(data)
	}
	err := m.templates.ExecuteTemplate(&m.execution, t.name, data)
	text := m.text.String()
	s.elapsed += time.Since(m.started)
	// A pooled machine must not keep one Instance's secrets alive.
	m.execution = execution{}
	if err != nil {
		return "", explain(t.name, err)
	}
	return text, nil
}
