package progress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/output"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/identity"
)

// DefaultTimeout is the default of --wait-time for verbs that change something.
const DefaultTimeout = 300 * time.Second

// patience is how long the controller may stay silent before the wait remarks on it.
const patience = 10 * time.Second

const silentController = "The controller has not reacted yet. To see whether it runs: 'kubectl -n " + identity.SystemNamespace + " get pods'"

// Flags are --wait and --wait-time.
type Flags struct {
	Wait bool
	// Timeout is zero for no limit.
	Timeout time.Duration
	// Quiet draws nothing, for output that a program reads.
	Quiet bool
}

// AddTo registers the flags. what completes "Wait until".
func (f *Flags) AddTo(cmd *cobra.Command, what string, timeout time.Duration) {
	f.Timeout = timeout
	cmd.Flags().BoolVar(&f.Wait, "wait", false, "Wait until "+what)
	cmd.Flags().Var((*seconds)(&f.Timeout), "wait-time", "Longest time to wait: seconds, or a duration such as 10m; 0 for no limit")
}

// Change waits, if --wait is set, for the run that a write caused.
//
// A write that caused none may be a script's second attempt. So it waits for
// the run that is still going, or fails if the first attempt left the Instance failed.
func (f *Flags) Change(ctx context.Context, s *cluster.Session, change cluster.Change) error {
	if !f.Wait {
		return nil
	}
	instance, hint := change.After, hintsFor(s, change.After)
	if !cluster.Admitted(instance) && !change.Empty() {
		return f.until(ctx, s, instance, followEdit(change, hint))
	}
	if run, started := change.Started(); started {
		return f.Run(ctx, s, instance, run)
	}
	if !change.Empty() {
		return nil
	}
	if run, running := cluster.Running(instance); running {
		return f.Run(ctx, s, instance, run)
	}
	if failure := instance.Status.Failure; failure != nil {
		return fmt.Errorf("the last run of plan %s failed: %s\nTo resume it: %s", failure.Plan, failure.Message, hint("plan retry", "--name", failure.Plan))
	}
	return nil
}

// Run waits, if --wait is set, for a run to complete.
func (f *Flags) Run(ctx context.Context, s *cluster.Session, instance *kudo.Instance, run kudo.PlanExecution) error {
	return f.until(ctx, s, instance, followRun(run, hintsFor(s, instance)))
}

// Latest waits, if --wait is set, for the Instance's newest run to complete.
func (f *Flags) Latest(ctx context.Context, s *cluster.Session, instance *kudo.Instance) error {
	hint := hintsFor(s, instance)
	var run judge
	return f.until(ctx, s, instance, func(current *kudo.Instance) verdict {
		if run != nil {
			return run(current)
		}
		if current == nil {
			return verdict{err: errors.New("the Instance was deleted")}
		}
		// Until status is up to date, its newest run may not be the one that the last edit caused.
		if !observed(current) && (!cluster.Admitted(current) || current.Spec.PlanExecution.UID == "") {
			return verdict{unseen: true}
		}
		if err := editRefusal(current); err != nil && observed(current) {
			return verdict{err: err}
		}
		latest := Latest(current)
		if latest.UID == "" {
			return verdict{done: true}
		}
		run = followRun(latest, hint)
		return run(current)
	})
}

// Stopped waits, if --wait is set, for a run to end in any way.
func (f *Flags) Stopped(ctx context.Context, s *cluster.Session, instance *kudo.Instance, run kudo.PlanExecution) error {
	return f.until(ctx, s, instance, followCancel(run, hintsFor(s, instance)))
}

// Deleted waits, if --wait is set, for the Instance to be gone.
func (f *Flags) Deleted(ctx context.Context, s *cluster.Session, instance *kudo.Instance) error {
	return f.until(ctx, s, instance, followDeletion(hintsFor(s, instance)))
}

func hintsFor(s *cluster.Session, instance *kudo.Instance) hinter {
	return func(verb string, flags ...string) string { return s.Hint(verb, instance.Name, flags...) }
}

func (f *Flags) until(ctx context.Context, s *cluster.Session, instance *kudo.Instance, decide judge) error {
	if !f.Wait {
		return nil
	}
	var background sync.WaitGroup
	defer background.Wait()
	watching, stop := context.WithCancel(ctx)
	defer stop()
	w := &watcher{client: s.Instances(), instance: instance, sightings: make(chan sighting)}
	background.Go(func() { w.run(watching) })

	out := s.Env.Out
	if f.Quiet {
		out = io.Discard
	}
	var deadline <-chan time.Time
	if f.Timeout > 0 {
		deadline = time.After(f.Timeout)
	}
	impatient := time.After(patience)
	screen, state := newDisplay(out), waitState{verdict: verdict{unseen: true}}
	for !state.done && state.err == nil {
		select {
		case seen := <-w.sightings:
			state.see(seen, decide)
		case <-impatient:
			state.impatient = true
		case <-deadline:
			state.impatient = true
			state.err = fmt.Errorf("gave up waiting after %s; the controller carries on%s\nTo follow it: %s",
				f.Timeout, state.unfinished(), s.Hint("plan status", instance.Name, "--wait"))
		case <-ctx.Done():
			state.err = fmt.Errorf("stopped waiting; the controller carries on\nTo follow it: %s", s.Hint("plan status", instance.Name, "--wait"))
		}
		screen.show(state.rows(), state.remarks(), state.done || state.err != nil)
	}
	return state.err
}

// waitState is the last verdict, and what has happened to the wait itself since.
type waitState struct {
	verdict
	outage    error
	impatient bool
}

func (w *waitState) see(seen sighting, decide judge) {
	w.outage = seen.err
	if seen.fatal {
		w.err = fmt.Errorf("cannot wait: %w", seen.err)
	}
	if seen.err != nil {
		return
	}
	drawn := w.plan
	w.verdict = decide(seen.instance)
	if w.plan == nil && seen.instance == nil {
		w.plan = drawn
	}
}

func (w *waitState) rows() []row {
	if w.plan == nil {
		return nil
	}
	return planRows(*w.plan, kudo.Plan{}, "", "")
}

func (w *waitState) remarks() []string {
	switch {
	case w.done:
		return nil
	case w.outage != nil:
		return []string{"Reconnecting: " + w.outage.Error()}
	case w.unseen && w.impatient && len(w.notes) == 0:
		return []string{silentController}
	}
	return w.notes
}

// unfinished lists what the wait was held by, a line each.
func (w *waitState) unfinished() string {
	var text strings.Builder
	for _, line := range append(activeSteps(w.plan), w.remarks()...) {
		text.WriteString("\n" + output.Line(line))
	}
	return text.String()
}

// seconds is a duration flag that reads a bare number as seconds, as KUDO's --wait-time does.
type seconds time.Duration

func (s *seconds) String() string {
	return strconv.FormatFloat(time.Duration(*s).Seconds(), 'f', -1, 64)
}
func (s *seconds) Type() string { return "seconds" }

func (s *seconds) Set(text string) error {
	if count, err := strconv.ParseUint(text, 10, 64); err == nil {
		*s = seconds(time.Duration(min(count, math.MaxInt32)) * time.Second)
		return nil
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return errors.New("must be a number of seconds, or a duration such as 10m")
	}
	*s = seconds(duration)
	return nil
}
