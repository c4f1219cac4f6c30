package faults

import (
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"planwright.dev/planwright/internal/localcluster"
	"planwright.dev/planwright/internal/testenv"
)

// story is what a user does with an Instance, and what must come of it.
type story struct {
	setUp  func(*subject)
	stages []stage
	// points holds each stage's writes, once the story has been rehearsed.
	points [][]point
}

// stage is one request of the user's, up to the end of the run that it causes.
type stage struct {
	name string
	// prepare, if set, comes before the faults are armed.
	prepare func(*trial)
	begin   func(*testing.T, *subject)
	// history, if set, lists the plans that have run by the stage's end, newest first.
	history []string
	// deletes says that the stage ends with the Instance gone.
	deletes bool
	// jobs lists the Jobs that the stage runs.
	jobs []string
	// check, if set, must come to return nil.
	check func(*subject) error
}

// disruption is what happens while every subject is held at its write. It has to release them,
// and may replace the trial's stage if it makes the story end otherwise.
type disruption func(*trial)

// trial is a controller behind a proxy, and the subjects that it is working on.
type trial struct {
	*testing.T
	proxy  *proxy
	launch testenv.Launch
	leader *localcluster.Controller
	random *rand.Rand

	subjects []*subject
	stage    stage
}

func newTrial(t *testing.T, flags ...string) *trial {
	tr := &trial{T: t, proxy: startProxy(t), random: seeded(t.Name())}
	// A held request takes up a worker.
	tr.launch = testenv.Launch{Kubeconfig: tr.proxy.kubeconfig, Flags: append(flags, "--workers=256", "--default-profiles=false")}
	tr.startController()
	return tr
}

func (tr *trial) startController() {
	env.Controller.Start(tr.T, tr.launch)
	tr.leader = env.Controller.Process
}

// seeded returns numbers that depend only on the seed and their purpose.
func seeded(purpose string) *rand.Rand {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(purpose))
	return rand.New(rand.NewPCG(*seed, hash.Sum64()))
}

// rehearse returns the writes of each stage of a story that meets no fault.
func (tr *trial) rehearse(st *story) [][]point {
	if st.points != nil {
		return st.points
	}
	var points [][]point
	tr.cast(st, 1)
	for _, stage := range st.stages {
		tr.play(stage, nil, nil)
		seen, _ := tr.subjects[0].seen()
		// A status that reports only new health, or another message, is written on some runs and not on others.
		writes := slices.DeleteFunc(slices.Clone(seen.writes), func(p point) bool {
			return p.isOfStatus() && (p.nth > 1 || !strings.Contains(p.label, stage.history[0]))
		})
		points = append(points, writes)
		tr.Logf("%s has %d writes", stage.name, len(writes))
	}
	st.points = points
	return points
}

// run has one subject for each script live through a story. scripts and disruptions have an entry for each stage.
func (tr *trial) run(st *story, scripts [][]script, disruptions ...disruption) {
	count := 0
	for _, ofStage := range scripts {
		count = max(count, len(ofStage))
	}
	tr.cast(st, count)
	for i, stage := range st.stages {
		var disrupt disruption
		if i < len(disruptions) {
			disrupt = disruptions[i]
		}
		missed, struck := tr.play(stage, scripts[i], disrupt), map[fault]int{}
		for _, s := range tr.subjects {
			seen, _ := s.seen()
			for _, f := range seen.struck {
				struck[f]++
			}
		}
		tr.Logf("%s: %d Instances, faults %v, %d not reached: %v", stage.name, count, struck, len(missed), missed)
		// Which statuses are written on the way depends on timing. The other writes do not.
		if slices.ContainsFunc(missed, func(p point) bool { return !p.isOfStatus() }) {
			tr.Fatalf("%s left out a write of the rehearsal", stage.name)
		}
	}
}

func (tr *trial) cast(st *story, count int) {
	tr.subjects = nil
	for range count {
		s := &subject{Namespace: env.Namespace(tr.T).Simulate(), facts: map[string]string{}}
		tr.proxy.subjects.Store(s.Name, s)
		st.setUp(s)
		if *trace {
			tr.Cleanup(func() { tr.Log(s) })
		}
		tr.subjects = append(tr.subjects, s)
	}
}

// play takes all subjects through a stage, and returns the points of the faults that did not strike.
func (tr *trial) play(stage stage, scripts []script, disrupt disruption) (missed []point) {
	if tr.stage = stage; stage.prepare != nil {
		stage.prepare(tr)
	}
	for i, s := range tr.subjects {
		var faults script
		if i < len(scripts) {
			faults = scripts[i]
		}
		s.arm(stage.name, faults)
		stage.begin(tr.T, s)
	}
	if disrupt != nil {
		tr.await(func(s *subject) error {
			if s.held.Load() {
				return nil
			}
			return stage.ended(tr.Context(), s)
		})
		for _, s := range tr.subjects {
			missed = append(missed, s.disarm()...)
		}
		tr.awaitQuiet()
		disrupt(tr)
	}
	tr.awaitEnd()
	for _, s := range tr.subjects {
		missed = append(missed, s.disarm()...)
		if err := tr.stage.checkPast(s); err != nil {
			tr.Errorf("%s with seed %d: %v\n%s", stage.name, *seed, err, s)
		}
	}
	if tr.Failed() {
		tr.FailNow()
	}
	if tr.stage.check != nil {
		tr.await(tr.stage.check)
	}
	return missed
}

func (tr *trial) await(met func(*subject) error) {
	tr.Helper()
	for _, s := range tr.subjects {
		testenv.Eventually(tr.T, func() error {
			if err := met(s); err != nil {
				return fmt.Errorf("%s with seed %d: %w\n%s", tr.stage.name, *seed, err, s)
			}
			return nil
		})
	}
}

// awaitEnd waits until the stage is over for every subject, and the proxy has seen all of it.
func (tr *trial) awaitEnd() {
	tr.await(func(s *subject) error { return tr.stage.ended(tr.Context(), s) })
	tr.awaitQuiet()
}

func (tr *trial) awaitQuiet() {
	testenv.Eventually(tr.T, func() error {
		if tr.proxy.underWay.Load() > 0 {
			return errors.New("requests are under way")
		}
		return nil
	})
}

// oneEach returns, for each stage, a script for each pair of a write and a fault, or for a sample of at most limit.
func (tr *trial) oneEach(st *story, limit int, faults ...fault) (scripts [][]script) {
	for _, points := range tr.rehearse(st) {
		var all []script
		// Writes that are sent at once arrive in any order.
		for _, p := range slices.SortedStableFunc(slices.Values(points), func(a, b point) int { return strings.Compare(a.label, b.label) }) {
			for _, f := range faults {
				all = append(all, script{at: map[point]fault{p: f}})
			}
		}
		tr.random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		scripts = append(scripts, all[:min(limit, len(all))])
	}
	return scripts
}
