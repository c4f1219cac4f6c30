package env

import "fmt"

// ExitError ends the program with a particular exit code. Any other error ends it with 1.
type ExitError struct {
	Code int
	// Err is printed. It is nil when the code is itself the answer, as diff's is.
	Err error
}

func (e *ExitError) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("exit code %d", e.Code)
	}
	return e.Err.Error()
}

func (e *ExitError) Unwrap() error { return e.Err }
