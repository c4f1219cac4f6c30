package sandbox

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Error is a fault in parsing or running a template.
type Error struct {
	Template string
	// Line is zero if the fault has no one place.
	Line    int
	Message string

	cause error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("template %s: %s", e.Template, e.Message)
	}
	return fmt.Sprintf("template %s:%d: %s", e.Template, e.Line, e.Message)
}

// Unwrap returns ErrLimit, a Failure or nil. Other causes may quote data, and are dropped.
func (e *Error) Unwrap() error { return e.cause }

// Failure is the message that a template passed to `fail`. It may quote data.
type Failure string

func (f Failure) Error() string { return string(f) }

// text/template has no structured errors, so its messages are taken apart.
var (
	located  = regexp.MustCompile(`(?s)^template: (.*?):(\d+)(?::\d+)?: (?:executing ".*?" at <(.*?)>: )?(.*)$`)
	hookCall = regexp.MustCompile(`^error calling _(?:step|enter|read|made): `)
)

// indiscreet maps the start of each message of text/template that prints a value to one that does not.
var indiscreet = map[string]string{
	"range can't iterate over":         "range needs a list, a dict or an integer; a parameter is text unless its type is array or map",
	"can't use ":                       "range over an integer takes one variable",
	"error calling eq: non-comparable": "eq cannot compare lists or dicts; use deepEqual",
	"error calling ne: non-comparable": "ne cannot compare lists or dicts; use deepEqual",
}

func explain(name string, err error) *Error {
	e := &Error{Template: name, Message: err.Error()}
	if failure, ok := errors.AsType[Failure](err); ok {
		e.cause = failure
	} else if errors.Is(err, ErrLimit) {
		e.cause = ErrLimit
	}
	parts := located.FindStringSubmatch(e.Message)
	if parts == nil {
		return e
	}
	e.Template, e.Message = parts[1], parts[4]
	e.Line, _ = strconv.Atoi(parts[2])
	// A function's name says enough, and its call may be full of hooks.
	expression, inFunction := parts[3], strings.HasPrefix(e.Message, "error calling ")
	for start, message := range indiscreet {
		if strings.HasPrefix(e.Message, start) {
			e.Message = message
		}
	}
	e.Message = hookCall.ReplaceAllString(e.Message, "")
	e.Message = strings.Replace(e.Message, "error calling "+rememberHook, "error calling "+recallHook, 1)
	if expression != "" && !inFunction {
		e.Message = fmt.Sprintf("at <%s>: %s", expression, e.Message)
	}
	return e
}
