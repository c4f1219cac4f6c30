package faults

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// point is the nth write with a label in a stage.
type point struct {
	label string
	nth   int
}

func (p point) isOfStatus() bool { return strings.Contains(p.label, "/status") }

// script holds a subject's faults in one stage. Each strikes once.
type script struct {
	at map[point]fault
	// dice, if set, spoils one request in diceSides, reads included, up to maxRandomFaults.
	dice *rand.Rand
}

const (
	diceSides = 5
	// maxRandomFaults keeps the controller's backoff within seconds.
	maxRandomFaults = 10
)

var answers = []fault{conflict, throttle, serverError, lostResponse}

// subject is one Instance, with a namespace to itself.
type subject struct {
	*testenv.Namespace
	// facts holds what must not change, by description, as it was first seen.
	facts map[string]string
	held  atomic.Bool

	mu       sync.Mutex
	statuses []*kudo.Instance
	log      []string
	stageLog
}

// stageLog is what the proxy has seen of a subject in the current stage.
type stageLog struct {
	script
	struck []fault
	// writes lists those that took effect, and created the objects that they made.
	writes  []point
	created []string
}

func (s *subject) arm(stage string, faults script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	faults.at = maps.Clone(faults.at)
	s.stageLog = stageLog{script: faults}
	s.logf("--- %s", stage)
}

// logf needs the lock.
func (s *subject) logf(format string, args ...any) {
	s.log = append(s.log, time.Now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

// disarm drops the faults that have not struck, and returns their points.
func (s *subject) disarm() (missed []point) {
	s.mu.Lock()
	defer s.mu.Unlock()
	missed, s.script = slices.Collect(maps.Keys(s.at)), script{}
	return missed
}

func (s *subject) seen() (stageLog, []*kudo.Instance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stageLog, slices.Clone(s.statuses)
}

func (s *subject) faultFor(q request) fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.next(q.label)
	f := s.at[next]
	delete(s.at, next)
	if s.dice != nil && len(s.struck) < maxRandomFaults && s.dice.IntN(diceSides) == 0 {
		f = answers[s.dice.IntN(len(answers))]
	}
	if f != none {
		s.struck = append(s.struck, f)
		s.logf("FAULT %s: %s %s %s", f, q.method, q.resource, q.name)
	}
	return f
}

func (s *subject) next(label string) point {
	next := point{label, 1}
	for _, write := range s.writes {
		if write.label == label {
			next.nth++
		}
	}
	return next
}

// note takes the API server's answer, whether or not the controller gets it.
func (s *subject) note(q request, code int, body []byte) {
	if q.label == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.logf("%d %s", code, q.label); code >= http.StatusMultipleChoices {
		return
	}
	s.writes = append(s.writes, s.next(q.label))
	if code == http.StatusCreated {
		s.created = append(s.created, strings.TrimPrefix(q.label, q.method+" "))
	}
	var instance kudo.Instance
	if q.isOfInstance() && json.Unmarshal(body, &instance) == nil {
		s.statuses = append(s.statuses, &instance)
	}
}

func (s *subject) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return "namespace " + s.Name + ":\n" + strings.Join(s.log, "\n")
}
