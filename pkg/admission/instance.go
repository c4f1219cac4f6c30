package admission

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/plan"
)

// edit is a request for an Instance while it is being admitted.
type edit struct {
	user           kudo.Requester
	old, submitted *kudo.Instance
	// settled is what will be stored. It starts as a shallow copy of submitted.
	settled kudo.Instance
	// vouched is true if old's signature is valid, so that its requester and digest may be kept.
	vouched  bool
	warnings []string
}

func (e *edit) byReplicator() bool { return e.user.Name == identity.Replicator }

func (e *edit) upgrades() bool { return e.old != nil && e.old.VersionRef() != e.settled.VersionRef() }

func (h *handler) admitInstance(ctx context.Context, req *request[kudo.Instance]) (answer, error) {
	if req.DryRun && req.Object.Name == probeName {
		return answer{}, errProbed
	}
	e := &edit{user: identity.FromUserInfo(req.UserInfo), old: req.OldObject, submitted: req.Object, settled: *req.Object}
	if e.user.Name == identity.Bookkeeper {
		return answer{}, forbidden("plans never run with the controller's own rights; create the Instance as another user")
	}
	if isOutdated(e.old, e.submitted) {
		return answer{}, nil
	}
	e.settled.Namespace = req.Namespace
	if e.settled.Name == "" && e.settled.GenerateName != "" {
		e.settled.Name = generateName(e.settled.GenerateName)
	}

	marks := plan.MarksOf(e.old)
	if e.old == nil || !equality.Semantic.DeepEqual(&e.old.Spec, &e.submitted.Spec) {
		if err := h.settleSpec(ctx, e); err != nil {
			return answer{}, err
		}
		marks = plan.StampEdit(e.old, &e.settled, h.Clock.Now())
	}
	if e.byReplicator() {
		var err error
		if marks, err = plan.StampCopy(e.old, &e.settled); err != nil {
			return answer{}, err
		}
	}
	return answer{patch: append(e.specPatch(), marksPatch(e.submitted.Annotations, marks)...), warnings: e.warnings}, nil
}

// isOutdated reports whether the API server, once admission is over, will refuse an update for its
// resourceVersion. Clients retry that conflict, but not a refusal of changes that they never made.
func isOutdated(old, submitted *kudo.Instance) bool {
	if old == nil {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(old.ResourceVersion, submitted.ResourceVersion)
	return err == nil && order != 0
}

// settleSpec schedules the edit's plan, pins the version, checks the editor's rights and signs.
func (h *handler) settleSpec(ctx context.Context, e *edit) error {
	e.vouched = e.old != nil && h.Key.Verify(e.old)
	versions, err := h.loadVersions(ctx, e)
	if err != nil {
		return err
	}
	decision, err := plan.Schedule(plan.Edit{
		Old: e.old, New: &e.settled, OldVersion: versions.old, NewVersion: versions.current,
		User: e.user.Name, RunUID: h.runUID(e.old), Unadmitted: e.old != nil && !e.vouched,
	})
	if err != nil {
		return err
	}
	e.settled.Spec, e.warnings = decision.Spec, decision.Warnings
	spec := &e.settled.Spec
	spec.OperatorVersionDigest = versions.digest
	if e.vouched {
		spec.RequestedBy = e.old.Spec.RequestedBy
		if equality.Semantic.DeepEqual(&e.old.Spec, spec) {
			return nil // the edit only omitted or forged what admission owns
		}
	}
	if err := h.checkServiceAccount(ctx, e); err != nil {
		return err
	}
	if decision.Started || e.takesOver() {
		if err := h.checkVersionUse(ctx, e, decision.Started); err != nil {
			return err
		}
		spec.RequestedBy = &e.user
		if e.byReplicator() {
			spec.RequestedBy = new(identity.Of(&e.settled))
		}
	}
	// With the finalizer there from the start, not even an immediate delete misses the cleanup plan.
	if e.old == nil && versions.current.Spec.HasPlan(kudo.CleanupPlan) && !slices.Contains(e.settled.Finalizers, kudo.CleanupFinalizer) {
		e.settled.Finalizers = append(slices.Clip(e.settled.Finalizers), kudo.CleanupFinalizer)
	}
	h.Key.Sign(&e.settled)
	return nil
}

// takesOver reports whether an edit that starts no run makes its editor the requester anyway,
// because it would otherwise put the earlier requester's rights to a new use.
func (e *edit) takesOver() bool {
	if !e.vouched {
		return true
	}
	old, spec := &e.old.Spec, &e.settled.Spec
	// Whether a parameter runs a plan is up to the version, which the editor may have swapped for the moment.
	return old.ServiceAccountName != spec.ServiceAccountName || spec.Adopt && !old.Adopt ||
		old.OperatorVersionDigest != spec.OperatorVersionDigest || len(plan.ChangedParameters(old, spec)) > 0
}

// runUID identifies the run that an edit may start. For an update it depends only on what
// is being replaced, so that Schedule recognises its own answer when it is called again.
func (h *handler) runUID(old *kudo.Instance) types.UID {
	if old == nil {
		return uuid.NewUUID()
	}
	b := h.Key.Sum("run", []byte(old.UID), strconv.AppendInt(nil, old.Generation, 10))
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80 // the version and variant bits of a UUID
	return types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16]))
}

// generateName does now what the API server would do after admission, because the signature
// covers the name. Its suffix is longer, since the server will not try again on a collision.
func generateName(prefix string) string {
	const suffix = 8
	return prefix[:min(len(prefix), validation.DNS1123LabelMaxLength-suffix)] + rand.String(suffix)
}

// specPatch turns the submitted Instance into the settled one, apart from the marks. It
// names single fields, so that it leaves alone any that this build does not know.
func (e *edit) specPatch() []operation {
	var patch []operation
	set := func(path string, same bool, value any) {
		if !same {
			patch = append(patch, operation{Op: "add", Path: path, Value: value})
		}
	}
	from, to := &e.submitted.Spec, &e.settled.Spec
	set("/metadata/name", e.submitted.Name == e.settled.Name, e.settled.Name)
	set("/metadata/finalizers", len(e.submitted.Finalizers) == len(e.settled.Finalizers), e.settled.Finalizers)
	set("/spec/planExecution", equality.Semantic.DeepEqual(&from.PlanExecution, &to.PlanExecution), &to.PlanExecution)
	set("/spec/requestedBy", equality.Semantic.DeepEqual(from.RequestedBy, to.RequestedBy), to.RequestedBy)
	set("/spec/operatorVersionDigest", from.OperatorVersionDigest == to.OperatorVersionDigest, to.OperatorVersionDigest)
	set("/spec/parameters", maps.Equal(from.Parameters, to.Parameters), to.Parameters)
	set("/spec/parametersFrom", len(from.ParametersFrom) == len(to.ParametersFrom), to.ParametersFrom)
	return patch
}

func marksPatch(submitted map[string]string, marks plan.Marks) []operation {
	want := marks.Annotations()
	if len(submitted) == 0 {
		maps.DeleteFunc(want, func(_, value string) bool { return value == "" })
		return []operation{{Op: "add", Path: "/metadata/annotations", Value: want}}
	}
	var patch []operation
	for key, value := range want {
		path := "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1")
		switch current, present := submitted[key]; {
		case value == "" && present:
			patch = append(patch, operation{Op: "remove", Path: path})
		case value != current:
			patch = append(patch, operation{Op: "add", Path: path, Value: value})
		}
	}
	return patch
}
