package workqueue

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// class says what the worker does after a sync. Of joined errors, the highest class wins.
type class int

const (
	succeeded class = iota
	permanent
	conflict
	transient
	panicked
)

// classNames are the values of the metrics' result label.
var classNames = [...]string{
	succeeded: "success",
	permanent: "permanent",
	conflict:  "conflict",
	transient: "error",
	panicked:  "panic",
}

var errPanic = errors.New("panic")

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that no retry can cure. It is logged, and the key
// waits for its next event. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// classify walks the error tree itself, because errors.As would stop at the first
// permanent part of a joined error and hide a transient one beside it.
func classify(err error) class {
	switch e := err.(type) { //nolint:errorlint // This is the unwrapping.
	case nil:
		return succeeded
	case permanentError:
		return permanent
	case interface{ Unwrap() []error }:
		worst := permanent
		for _, part := range e.Unwrap() {
			worst = max(worst, classify(part))
		}
		return worst
	}
	if inner := errors.Unwrap(err); inner != nil {
		return classify(inner)
	}
	switch {
	case errors.Is(err, errPanic):
		return panicked
	case apierrors.IsConflict(err):
		return conflict
	default:
		return transient
	}
}
