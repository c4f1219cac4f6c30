package instance

import (
	"errors"
	"fmt"
	"iter"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/record"
)

const (
	// maxParallel is how many requests one Instance has under way.
	maxParallel = 8
	// maxBatch is how many objects are read ahead of their deletion.
	maxBatch = 128
)

// A task's objects are applied in waves, each at once, so that none comes before what it needs.
const (
	definitionWave = iota
	configurationWave
	bindingWave
	workloadWave
	waves
)

func waveOf(key objectKey) int {
	switch {
	case key.isShareable():
		return definitionWave
	case key.isCustom():
		return workloadWave
	}
	switch key.Kind {
	case "RoleBinding", "ClusterRoleBinding", "PersistentVolumeClaim":
		return bindingWave
	case "Pod", "ReplicationController", "ReplicaSet", "Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob",
		"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		return workloadWave
	}
	return configurationWave
}

// lastFirst yields entries from the end, in batches that may be deleted at once. The batches
// start small, because the first object with a finalizer makes reading the rest a waste.
func lastFirst(entries []kudo.InventoryEntry) iter.Seq[[]kudo.InventoryEntry] {
	return func(yield func([]kudo.InventoryEntry) bool) {
		rest := slices.Clone(entries)
		slices.Reverse(rest)
		for limit := 1; len(rest) > 0; limit = min(2*limit, maxBatch) {
			n := 1
			for n < min(limit, len(rest)) && goTogether(rest[0], rest[n]) {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// goTogether reports whether two objects were applied at once, and neither can be the other's operator.
func goTogether(a, b kudo.InventoryEntry) bool {
	first, second := keyOf(a), keyOf(b)
	return record.SameTask(a.Revision, b.Revision) &&
		(first.GroupKind == second.GroupKind || waveOf(first) == configurationWave && waveOf(second) == configurationWave)
}

var errPanicked = errors.New("panic")

// concurrently calls do for each target that has no error yet, and stores the error in the target.
func concurrently(targets []*target, do func(*target) error) {
	try := func(t *target) {
		// The worker's own recovery does not reach other goroutines, and one Instance must not stop all.
		defer func() {
			if value := recover(); value != nil {
				t.err = fmt.Errorf("%w: %v\n%s", errPanicked, value, debug.Stack())
			}
		}()
		if t.err == nil {
			t.err = do(t)
		}
	}
	var next atomic.Int64
	work := func() {
		for i := next.Add(1); i <= int64(len(targets)); i = next.Add(1) {
			try(targets[i-1])
		}
	}
	// The caller works too: its stack has already grown to the depth of a request.
	var helpers sync.WaitGroup
	for range min(len(targets), maxParallel) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
}
