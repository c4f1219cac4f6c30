package replication

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/plan"
)

const seeds = 40

// topology lists its links as pairs of digits: "01" means that cluster 1 subscribes to cluster 0.
type topology struct {
	name, links string
	clusters    int
	// editors is how many clusters, from the first, have users.
	editors int
	// complete is true if every cluster with users is read by all the others.
	complete bool
}

var topologies = []topology{
	{"hub and spokes", "01 02", 3, 1, true},
	{"chain", "01 12", 3, 1, false},
	{"pair", "01 10", 2, 2, true},
	{"ring", "01 12 20", 3, 3, false},
	{"mesh", "01 10 02 20 12 21", 3, 3, true},
}

func TestConvergence(t *testing.T) {
	for _, shape := range topologies {
		// Without a policy, nobody deletes.
		for _, policy := range []planwright.DeletePolicy{"", planwright.KeepCopy, planwright.DeleteCopy} {
			t.Run(fmt.Sprint(shape.name, "/", policy), func(t *testing.T) {
				writes := 0
				for seed := range uint64(seeds) {
					r := rand.New(rand.NewPCG(seed, 0))
					s := newSimulation(r, shape, policy)
					if err := s.play(r, shape, policy); err != nil {
						t.Fatalf("seed %d: %v\n%s", seed, err, s)
					}
					writes += s.writes
				}
				if writes < 3*seeds {
					t.Errorf("only %d writes were made", writes)
				}
			})
		}
	}
}

func newSimulation(r *rand.Rand, shape topology, policy planwright.DeletePolicy) *simulation {
	s := &simulation{now: epoch, version: newVersion("db"), latest: map[string]revision{}, deleted: sets.New[string]()}
	for range shape.clusters {
		s.clusters = append(s.clusters, &simCluster{skew: time.Duration(r.IntN(3)-1) * time.Hour, had: sets.New[string]()})
	}
	for pair := range strings.FieldsSeq(shape.links) {
		l := &link{from: s.clusters[pair[0]-'0'], to: s.clusters[pair[1]-'0'], terms: terms{name: pair, selector: labels.Everything()}}
		l.ServiceAccountName, l.OnSourceDelete, l.to.subscribed = "runner-"+pair, policy, true
		s.links = append(s.links, l)
		s.keepLedger(l.to, nil)
	}
	for _, l := range s.links {
		s.connect(l)
	}
	return s
}

func (s *simulation) play(r *rand.Rand, shape topology, policy planwright.DeletePolicy) error {
	for range 120 {
		s.now = s.now.Add(time.Duration(r.IntN(2)) * time.Second) // coarse enough for ties
		c, l := s.clusters[r.IntN(len(s.clusters))], s.links[r.IntN(len(s.links))]
		switch n := r.IntN(20); {
		case n < 5:
			s.userWrites(r, s.clusters[r.IntN(shape.editors)], policy != "")
		case n < 8:
			c.finishRun()
		case n == 8 && r.IntN(2) == 0:
			l.view = nil
		case n == 8:
			s.setDown(c, r.IntN(2) == 0)
		case l.view == nil && n < 12 && !l.to.down:
			s.connect(l)
		case l.view != nil:
			l.deliver(r.IntN(4))
			if err := s.sync(l); err != nil {
				return err
			}
		}
	}
	if err := s.heal(); err != nil {
		return err
	}
	return s.checkAgreement(shape, policy)
}

func (s *simulation) setDown(c *simCluster, down bool) {
	c.down = down
	s.keepLedger(c, nil)
	for _, l := range s.links {
		if l.to == c && down {
			l.view = nil
		}
	}
}

// userWrites ignores admission's refusals, as a user has to.
func (s *simulation) userWrites(r *rand.Rand, c *simCluster, deletions bool) {
	value := fmt.Sprint(r.IntN(3))
	switch n := r.IntN(8); {
	case c.instance == nil:
		if !c.down && (deletions || len(s.latest) == 0) {
			_ = s.admit(c, original("", set("PLAIN", value)), false)
		}
	case n == 0 && deletions:
		s.deleted.Insert(plan.Line(c.instance))
		s.store(c, nil)
	case n == 1:
		s.store(c, edited(c.instance, withoutTier))
	case n == 2:
		s.store(c, edited(c.instance, labelled("tier", value)))
	case !c.down:
		_ = s.admit(c, edited(c.instance, set([]string{"PLAIN", "X", "Y"}[r.IntN(3)], value)), false)
	}
}

// heal ends every outage and runs until a whole round writes nothing.
func (s *simulation) heal() error {
	for _, c := range s.clusters {
		s.setDown(c, false)
	}
	for range 30 {
		before := s.writes
		for _, l := range s.links {
			if l.view == nil {
				s.connect(l)
			}
			l.deliver(len(l.inFlight))
			l.to.finishRun()
			if err := s.sync(l); err != nil {
				return err
			}
		}
		if s.writes == before {
			return nil
		}
	}
	return errors.New("the writes do not stop")
}

func (s *simulation) checkAgreement(shape topology, policy planwright.DeletePolicy) error {
	for _, l := range s.links {
		from, to := l.from.instance, l.to.instance
		switch {
		case from == nil && to == nil:
		case from == nil:
			// A hub whose controller was down has no record of the deletion.
			if policy == "" || policy == planwright.DeleteCopy && l.from.subscribed && l.from.had.Has(plan.Line(to)) {
				return fmt.Errorf("only the subscriber of link %s has the Instance", l.name)
			}
		case to == nil:
			if !l.to.had.Has(plan.Line(from)) {
				return fmt.Errorf("link %s did not copy", l.name)
			}
		case plan.Line(from) != plan.Line(to):
			if line := plan.Line(to); !l.to.had.Has(plan.Line(from)) && (shape.editors == 1 || l.from.had.Has(line)) {
				return fmt.Errorf("link %s kept line %s, which has a successor", l.name, line)
			}
		case policy == "" && !s.hasLatest(to), (shape.complete || shape.editors == 1) && revisionOf(plan.MarksOf(from)) != revisionOf(plan.MarksOf(to)):
			return fmt.Errorf("link %s did not bring the last write, %v", l.name, s.latest[plan.Line(to)])
		case policy == "" && (shape.complete || shape.editors == 1) && !maps.Equal(from.Labels, to.Labels):
			return fmt.Errorf("the labels differ across link %s", l.name)
		}
	}
	return nil
}

func (s *simulation) hasLatest(instance *kudo.Instance) bool {
	return revisionOf(plan.MarksOf(instance)) == s.latest[plan.Line(instance)]
}

func (s *simulation) String() string {
	var text strings.Builder
	for i, c := range s.clusters {
		if c.instance != nil {
			fmt.Fprintf(&text, "cluster %d: uid=%s %s\n", i, c.instance.UID, describe(c.instance))
		}
	}
	return text.String()
}
