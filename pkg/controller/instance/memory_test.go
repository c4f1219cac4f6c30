package instance

import (
	"testing"

	"k8s.io/client-go/tools/cache"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

func TestOnlyTheEchoOfEndingARunIsRecognised(t *testing.T) {
	at := func(generation int64, suspend bool) *kudo.Instance {
		instance := &kudo.Instance{Spec: kudo.InstanceSpec{Suspend: suspend}}
		instance.Generation = generation
		return instance
	}
	for name, test := range map[string]struct {
		before []*kudo.Instance
		last   *kudo.Instance
		want   bool
	}{
		"the echo":                {nil, at(2, false), true},
		"the echo after a status": {[]*kudo.Instance{at(1, false)}, at(2, false), true},
		"an edit that came first": {nil, at(2, true), false},
		"an edit and its undoing": {nil, at(3, false), false},
		"the same spec later":     {[]*kudo.Instance{at(2, false), at(3, true)}, at(4, false), false},
	} {
		m := memories{byKey: map[cache.ObjectName]*memory{}}
		entry, _ := m.of(at(1, false))
		m.ends(entry, *at(1, false))
		for _, version := range test.before {
			m.observe(version)
		}
		if got := m.observe(test.last); got != test.want {
			t.Errorf("%s: got %t, want %t", name, got, test.want)
		}
	}
}
