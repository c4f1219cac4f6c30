package record

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/render"
)

// Record is what the controller remembers about an Instance beyond its status.
type Record struct {
	// Spec is the spec that the latest run started with.
	Spec kudo.InstanceSpec `json:"spec"`
	// Cleanup says that the version has a cleanup plan.
	Cleanup bool `json:"cleanup,omitempty"`
	// Run is the latest run. An Instance taken over from KUDO has none yet.
	Run *Run `json:"run,omitempty"`
	// Objects holds, by id, what earlier runs applied, and the latest run's Pipe artifacts.
	Objects map[string]render.Object `json:"objects,omitempty"`
	// Revisions holds what each run in the history ran with.
	Revisions []Revision `json:"revisions,omitempty"`
	// Sources holds a digest of each parametersFrom value, as its plan last saw it.
	Sources map[string]string `json:"sources,omitempty"`
	// Values holds the parametersFrom values that the latest run read.
	Values map[string]string `json:"values,omitempty"`
	// Once is a spare copy of the `once` values, in case their Secret is deleted.
	Once map[string]string `json:"once,omitempty"`
	// Sensitive lists the values to keep out of messages.
	Sensitive []string `json:"sensitive,omitempty"`
	// Deleted holds, by id, the object that each of the latest run's Delete tasks has
	// set out to delete, where the inventory does not name it.
	Deleted map[string]types.UID `json:"deleted,omitempty"`
	// Predecessors holds each workload that is being replaced, where its
	// template leaves the size or another field to someone else.
	Predecessors map[string]map[string]any `json:"predecessors,omitempty"`
}

// Run is everything needed to carry a run on without its OperatorVersion.
type Run struct {
	// Entry is the run's line in the history, as of its start.
	Entry kudo.Run `json:"entry"`
	// Previous is the RunID of the run before it. An old record that is put back names another.
	Previous string `json:"previous,omitempty"`
	// User is who the run started as.
	User kudo.Requester `json:"user"`
	// Plan is nil if it could not be rendered.
	Plan *render.Plan `json:"plan,omitempty"`
	// Maintains says that all that the plan applies is maintained, but for Jobs and Pods.
	Maintains bool `json:"maintains,omitempty"`
	// Mends says that the run makes up for the one in status.failure.
	Mends bool `json:"mends,omitempty"`
	// Shared lists what another kind of plan applies that a maintaining plan renders too.
	Shared []string `json:"shared,omitempty"`
	// Obsolete lists what to prune once the plan has completed.
	Obsolete []kudo.InventoryEntry `json:"obsolete,omitempty"`
	// ConnectionString goes into status once the plan has completed.
	ConnectionString string `json:"connectionString,omitempty"`
}

// RunID identifies a run for good, and is blank for none. Its uid does not: a client may
// choose that, and use it again once status has forgotten it.
func RunID(run kudo.Run) string {
	if run.UID == "" {
		return ""
	}
	return fmt.Sprintf("%s@%d", run.UID, run.StartedAt.Unix())
}

// Holds reports whether a run in the history is the record's latest.
func (r *Record) Holds(run kudo.Run) bool {
	return r.Run != nil && RunID(r.Run.Entry) == RunID(run)
}

// Revision is the version and the parameters that a run ran with.
type Revision struct {
	Run             types.UID              `json:"run"`
	OperatorVersion corev1.ObjectReference `json:"operatorVersion"`
	Parameters      map[string]string      `json:"parameters,omitempty"`
	ParametersFrom  []kudo.ParameterSource `json:"parametersFrom,omitempty"`
	// Salt keeps the digest, which is public, from giving a parameter away.
	Salt []byte `json:"salt"`
}

// Digest identifies the revision's content.
func (r Revision) Digest() string {
	// Strings, and maps and slices of them, always encode.
	text, _ := json.Marshal(r)
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:16])
}

// Revision returns what a run in the history ran with. Only the controller writes
// status, so the digest there vouches for a record whose signature was not checked.
func (r *Record) Revision(run kudo.Run) (Revision, error) {
	i := slices.IndexFunc(r.Revisions, func(rev Revision) bool { return rev.Run == run.UID })
	if i < 0 {
		return Revision{}, fmt.Errorf("the record does not hold the parameters of run %s", run.UID)
	}
	if r.Revisions[i].Digest() != run.SpecDigest {
		return Revision{}, fmt.Errorf("the record's parameters for run %s are not the ones that it ran with", run.UID)
	}
	return r.Revisions[i], nil
}

// TaskID locates a task in a run. Its objects' ids, which inventory entries call
// revisions, are made from positions and not content, so they give no secret away.
type TaskID struct {
	Run               types.UID
	Phase, Step, Task int
}

// Object returns the id of the task's nth object.
func (t TaskID) Object(n int) string {
	return fmt.Sprintf("%s%d.%d.%d.%d", runPrefix(t.Run), t.Phase, t.Step, t.Task, n)
}

// FromRun reports whether an object id belongs to a run.
func FromRun(id string, run types.UID) bool {
	return strings.HasPrefix(id, runPrefix(run))
}

// SameTask reports whether two object ids belong to one task of one run.
func SameTask(a, b string) bool {
	end := strings.LastIndexByte(a, '.')
	return end > 0 && strings.HasPrefix(b, a[:end+1])
}

func runPrefix(run types.UID) string {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(run))
	return fmt.Sprintf("%010x-", hash.Sum64()>>24)
}

// Object returns the object that has the given id.
func (r *Record) Object(id string) (render.Object, bool) {
	if object, ok := r.Objects[id]; ok {
		return object, true
	}
	if r.Run == nil || r.Run.Plan == nil {
		return render.Object{}, false
	}
	position, ok := strings.CutPrefix(id, runPrefix(r.Run.Entry.UID))
	if !ok {
		return render.Object{}, false
	}
	var phase, step, task, n int
	if _, err := fmt.Sscanf(position, "%d.%d.%d.%d", &phase, &step, &task, &n); err != nil {
		return render.Object{}, false
	}
	object := at(at(at(at(r.Run.Plan.Phases, phase).Steps, step).Tasks, task).Objects, n)
	return object, object.Manifest != nil
}

// at returns the ith item, or the zero value if there is none.
func at[T any](items []T, i int) (item T) {
	if i >= 0 && i < len(items) {
		item = items[i]
	}
	return item
}

// Manifest returns a copy of an object as it was last applied, but for its owner marks.
func (r *Record) Manifest(entry kudo.InventoryEntry) (*unstructured.Unstructured, bool) {
	object, ok := r.Object(entry.Revision)
	if !ok {
		return nil, false
	}
	manifest := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(object.Manifest)}
	manifest.SetNamespace(entry.Namespace)
	if entry.DependenciesHash != "" {
		render.SetDependenciesHash(manifest.Object, entry.DependenciesHash)
	}
	return manifest, true
}
