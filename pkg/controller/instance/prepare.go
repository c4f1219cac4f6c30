package instance

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/catalog"
	"planwright.dev/planwright/pkg/plan"
	"planwright.dev/planwright/pkg/record"
	"planwright.dev/planwright/pkg/render"
	"planwright.dev/planwright/pkg/userdata"
)

// version is the Instance's OperatorVersion, with the content that admission pinned.
type version struct {
	*catalog.Resolved
	*render.Package
}

// unavailableError is an input to a render that could not be read for now.
type unavailableError struct{ error }

func (e unavailableError) Unwrap() error { return e.error }

// prepare renders the run's plan and writes the record. It writes one even if the plan
// fails to render, so that what triggered the run does not trigger another.
func (p *pass) prepare(ctx context.Context) error {
	v, err := p.loadVersion(ctx)
	if apierrors.IsNotFound(err) {
		p.event(warning, reasonInvalidVersion, err.Error())
	}
	if err != nil {
		return err
	}
	p.outlinePlans(&v.Version.Spec)
	sources, err := p.readSources(ctx)
	if err != nil {
		// A timeout that does not parse is for the render to report.
		if timeout, _ := v.Version.Spec.Plans[p.run.Name].Timeout.Duration(); p.isLate(timeout) {
			return fatal(kudo.ReasonTimedOut, "%s", plan.Interrupted(tooLate(timeout), err.Error()))
		}
		return err
	}
	p.forgetNamesakes()
	next := p.nextRecord(v, sources)
	in := p.renderInput(ctx, sources)
	failure := checkSources(&v.Version.Spec, sources)
	if failure == nil {
		failure = p.renderRun(ctx, v, in, next)
	}
	if _, ok := errors.AsType[unavailableError](failure); ok {
		return failure
	}
	next.Sensitive = sensitiveValues(sources, next.Once)
	if err := p.amend(ctx, func(r *record.Record) { *r = *next }); err != nil {
		return err
	}
	p.status.History[0] = *next.Run.Entry.DeepCopy()
	if at, ok := errors.AsType[*render.StepError](failure); ok {
		if at.PhaseIndex < 0 {
			return fatalError{at.Reason, failure}
		}
		plan.FailStep(p.run, plan.Position{Phase: at.PhaseIndex, Step: at.StepIndex}, at.Reason, p.redact(failure.Error()))
		return nil
	}
	return failure
}

func (p *pass) loadVersion(ctx context.Context) (version, error) {
	ref, pinned := p.accepted().VersionRef(), p.spec.OperatorVersionDigest
	resolved, err := p.Catalog.Resolve(ctx, ref, pinned)
	switch _, isCycle := errors.AsType[*catalog.CycleError](err); {
	case isCycle:
		return version{}, fatalError{reasonCycle, err}
	case err != nil:
		return version{}, fmt.Errorf("reading OperatorVersion %s: %w", ref, err)
	case resolved.Digest != pinned:
		return version{}, fatal(reasonInvalidVersion,
			"OperatorVersion %s or a dependency no longer has the content that it had when it was chosen; restore it, or upgrade to another version", ref)
	}
	key := ref.String() + "@" + pinned
	compiled, ok := p.compiled.Get(key)
	if !ok {
		compiled = render.Compile(resolved.Version)
		p.compiled.Add(key, compiled)
	}
	return version{resolved, compiled.(*render.Package)}, nil
}

// outlinePlans shows the version's plans in status, as KUDO's clients expect.
func (p *pass) outlinePlans(spec *kudo.OperatorVersionSpec) {
	statuses := make(map[string]kudo.PlanStatus, len(spec.Plans))
	for name, declared := range spec.Plans {
		if statuses[name] = p.status.PlanStatus[name]; statuses[name].UID == "" {
			statuses[name] = kudo.PlanStatus{Name: name, Status: kudo.ExecutionNeverRun, Phases: plan.Outline(declared, kudo.ExecutionNeverRun)}
		}
	}
	p.status.PlanStatus = statuses
	if p.run != nil {
		plan.Lay(p.run, spec.Plans[p.run.Name])
	}
}

// forgetNamesakes keeps what an earlier run with this run's uid applied from passing for this run's work.
func (p *pass) forgetNamesakes() {
	for i, entry := range p.status.Inventory {
		if record.FromRun(entry.Revision, p.run.UID) {
			p.status.Inventory[i].Revision = ""
		}
	}
}

// nextRecord returns the record for the run, without its render.
func (p *pass) nextRecord(v version, sources map[string]sourceValue) *record.Record {
	spec := &v.Version.Spec
	run := &record.Run{Entry: p.status.History[0], User: p.user(), Maintains: spec.Maintains(p.run.Name)}
	run.Mends = mends(spec, run.Entry, &p.status)
	next := &record.Record{
		Spec: p.spec, Cleanup: spec.HasPlan(kudo.CleanupPlan), Run: run, Once: p.record.Once,
		Sources: nextBaseline(spec, p.run.Name, plan.ChangedParameters(&p.record.Spec, &p.spec), sources, p.record.Sources),
		Objects: map[string]render.Object{}, Values: map[string]string{},
	}
	for name, source := range sources {
		next.Values[name] = source.value
	}
	for _, entry := range p.status.Inventory {
		if object, ok := p.record.Object(entry.Revision); ok && !keyOf(entry).runsOnce() {
			next.Objects[entry.Revision] = object
		}
	}
	if len(p.status.History) > 1 {
		previous := p.status.History[1]
		if run.Previous = record.RunID(previous); previous.Status != kudo.ExecutionComplete {
			next.Predecessors = p.record.Predecessors
		}
	}
	if p.record.Spec.OperatorVersion.Name != "" {
		run.Entry.ChangedParameters = changedParameters(p.record, next)
	}
	revision := newRevision(p.run.UID, &p.spec)
	run.Entry.SpecDigest = revision.Digest()
	next.Revisions = slices.DeleteFunc(slices.Clone(p.record.Revisions), func(r record.Revision) bool { return !p.inHistory(r.Run) || r.Run == p.run.UID })
	next.Revisions = append(next.Revisions, revision)
	return next
}

func newRevision(run types.UID, spec *kudo.InstanceSpec) record.Revision {
	return record.Revision{
		Run: run, OperatorVersion: spec.OperatorVersion,
		Parameters: spec.Parameters, ParametersFrom: spec.ParametersFrom, Salt: []byte(rand.Text()),
	}
}

func changedParameters(old, next *record.Record) []string {
	names := plan.ChangedParameters(&old.Spec, &next.Spec)
	for name, digest := range next.Sources {
		if old.Sources[name] != digest && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (p *pass) renderInput(ctx context.Context, sources map[string]sourceValue) render.Input {
	in := render.Input{
		Name: p.key.Name, Namespace: p.key.Namespace, Once: p.record.Once,
		Parameters: make(map[string]string, len(p.spec.Parameters)+len(sources)),
		Profile:    func(name string) (*planwright.OperatingSystemProfile, error) { return p.findProfile(ctx, name) },
	}
	if p.run != nil {
		in.RunUID = p.run.UID
	}
	if p.standsIn() {
		in.Once = p.earlierRecord().Once
	}
	maps.Copy(in.Parameters, p.spec.Parameters)
	for name, source := range sources {
		in.Parameters[name] = source.value
	}
	return in
}

func (p *pass) findProfile(ctx context.Context, name string) (*planwright.OperatingSystemProfile, error) {
	profile, err := p.profiles.Get(name)
	if err != nil {
		profile, err = p.Own.Kudo.PlanwrightV1alpha1().OperatingSystemProfiles().Get(ctx, name, metav1.GetOptions{})
	}
	// A default that is missing is about to be created.
	if err != nil && (userdata.IsDefault(name) || !apierrors.IsNotFound(err)) {
		return nil, unavailableError{err}
	}
	return profile, err
}

// renderRun puts the plan's render into the record, and all that follows from it.
func (p *pass) renderRun(ctx context.Context, v version, in render.Input, next *record.Record) error {
	rendered, err := p.renderOnce(ctx, v, &in)
	if err != nil {
		return err
	}
	next.Once = in.Once
	if err := checkRoom(p.status.Inventory, rendered.Applies(), p.key.Namespace); err != nil {
		return err
	}
	pinChildren(rendered, v.Dependencies)
	run := next.Run
	run.Plan = rendered

	if run.ConnectionString, err = v.ConnectionString(p.withoutSecrets(in)); err != nil {
		p.event(warning, render.ReasonTaskRendering, "connectionString is left blank: "+err.Error())
	}
	applies := namesIn(rendered.Applies(), p.key.Namespace)
	switch {
	case run.Maintains && slices.ContainsFunc(p.status.Inventory, func(e kudo.InventoryEntry) bool { return e.Maintained && !applies[keyOf(e)] }):
		if all, complete := v.Rendered(in); complete {
			run.Obsolete = Obsolete(p.status.Inventory, p.record, rendered.Applies(), all, p.key.Namespace)
		}
	case !run.Maintains && slices.ContainsFunc(slices.Collect(maps.Keys(applies)), func(key objectKey) bool { return !key.runsOnce() }):
		all, _ := v.Rendered(in)
		for key := range maintainedNames(all, &v.Version.Spec, p.key.Namespace) {
			if applies[key] {
				run.Shared = append(run.Shared, key.String())
			}
		}
	}
	return nil
}

// renderOnce renders the plan with the `once` values that are stored, and stores its new ones.
func (p *pass) renderOnce(ctx context.Context, v version, in *render.Input) (*render.Plan, error) {
	for {
		rendered, err := v.Plan(p.run.Name, *in)
		if err != nil || len(rendered.NewOnce) == 0 && (len(in.Once) == 0 || p.standsIn()) {
			return rendered, err
		}
		// Their Secret has no owner reference, so only teardown removes it.
		if !isHeld(p.instance) {
			if err := p.keepFinalizers(ctx, true); err != nil {
				return nil, unavailableError{err}
			}
		}
		used := map[string]string{}
		maps.Copy(used, in.Once)
		maps.Copy(used, rendered.NewOnce)
		if in.Once, err = record.StoreOnce(ctx, p.Own.Kube.CoreV1().Secrets(p.key.Namespace), p.key.Name, used); err != nil {
			return nil, unavailableError{err}
		}
		// An earlier Instance of this name, or a restore, may have left other values.
		if maps.Equal(in.Once, used) {
			return rendered, nil
		}
		if p.standsIn() {
			return nil, fmt.Errorf("reading once values: %w", errUnknownValues)
		}
	}
}

// withoutSecrets blanks the parameters that come from Secrets.
func (p *pass) withoutSecrets(in render.Input) render.Input {
	in.Parameters = maps.Clone(in.Parameters)
	for _, source := range p.spec.ParametersFrom {
		if source.SecretKeyRef != nil {
			in.Parameters[source.Name] = ""
		}
	}
	return in
}

// pinChildren makes admission refuse a child Instance whose version is not the one that the parent's digest covers.
func pinChildren(rendered *render.Plan, digests map[string]string) {
	for _, object := range rendered.Applies() {
		manifest := manifestOf(object)
		name := nested.String(object.Manifest, "spec", "operatorVersion", "name")
		if digest := digests[name]; digest != "" && manifest.GroupVersionKind().GroupKind() == instanceKind {
			// Every rendered object has annotations.
			_ = unstructured.SetNestedField(object.Manifest, digest, "metadata", "annotations", kudo.ExpectedDigestAnnotation)
		}
	}
}
