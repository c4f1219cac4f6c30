package plan

import "fmt"

// Refusal says why an edit cannot be accepted, and what to do instead.
type Refusal struct {
	Message string
	// Temporary is true if the same edit may pass once the scheduled run has ended.
	Temporary bool
}

func (r *Refusal) Error() string { return r.Message }

func refuse(format string, args ...any) error {
	return &Refusal{Message: fmt.Sprintf(format, args...)}
}

// refuseWhile refuses an action for as long as the running plan is in its way.
func refuseWhile(running, action string) error {
	return &Refusal{
		Message:   fmt.Sprintf("cannot %s while plan %q is scheduled or running; wait for it to end, or stop it with `kubectl planwright plan cancel`", action, running),
		Temporary: true,
	}
}
