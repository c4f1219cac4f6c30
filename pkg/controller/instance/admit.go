package instance

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/uuid"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/catalog"
	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/plan"
)

// refusal says why the stored spec is not acted on.
type refusal struct {
	reason, message string
	// fallback is true if the pass acts on the last accepted spec instead.
	fallback bool
}

func (p *pass) mayAct() bool { return p.refusal == nil || p.refusal.fallback }

// admit checks that admission has seen the spec. Without a webhook it does admission's work.
func (p *pass) admit(ctx context.Context) error {
	if p.Key.Verify(p.instance) {
		return nil
	}
	if !p.WithoutWebhook {
		p.refusal = &refusal{reason: kudo.ReasonNotAdmitted, message: "nothing runs, because the spec was written while Planwright's webhook was not registered; " +
			"`kubectl planwright plan trigger`, or any other edit of the spec, has it admitted"}
		return nil
	}
	old, known := p.lastAccepted()
	spec, err := p.decideEdit(ctx, old, known)
	if refused, ok := errors.AsType[*plan.Refusal](err); ok {
		if p.refusal = (&refusal{reason: kudo.ReasonEditRefused, message: refused.Message, fallback: known}); known {
			suspend := p.spec.Suspend
			p.spec = old.Spec
			p.spec.Suspend = suspend
		}
		return nil
	}
	if err != nil {
		return err
	}
	overtaken := false
	err = p.update(ctx, func(instance *kudo.Instance) bool {
		overtaken = instance.Generation != p.generation
		instance.Spec = spec
		p.Key.Sign(instance)
		return !overtaken
	})
	if err != nil {
		return fmt.Errorf("scheduling a plan: %w", err)
	}
	if overtaken {
		return errStale
	}
	p.spec, p.generation = p.instance.Spec, p.instance.Generation
	return nil
}

// lastAccepted returns the Instance with the spec in its record, or as it is if there is no record.
func (p *pass) lastAccepted() (old *kudo.Instance, known bool) {
	old = new(*p.instance)
	if known = p.record.Spec.OperatorVersion.Name != ""; known {
		old.Spec = p.record.Spec
	}
	if p.run == nil || p.run.UID != old.Spec.PlanExecution.UID {
		old.Spec.PlanExecution = kudo.PlanExecution{}
	}
	return old, known
}

// decideEdit returns the spec that admission would have stored.
func (p *pass) decideEdit(ctx context.Context, old *kudo.Instance, known bool) (kudo.InstanceSpec, error) {
	edit := plan.Edit{Old: old, New: p.instance, User: identity.LocalUser, RunUID: uuid.NewUUID(), Unadmitted: !known}
	digest := old.Spec.OperatorVersionDigest
	resolved, err := p.Catalog.Resolve(ctx, p.instance.VersionRef(), "")
	if cycle, ok := errors.AsType[*catalog.CycleError](err); ok {
		return kudo.InstanceSpec{}, &plan.Refusal{Message: cycle.Error()}
	}
	if err == nil {
		edit.NewVersion = resolved.Version
		if !known || old.VersionRef() != p.instance.VersionRef() {
			digest = resolved.Digest
		}
		edit.OldVersion, err = p.Catalog.Get(ctx, old.VersionRef())
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return kudo.InstanceSpec{}, err
	}
	decision, err := plan.Schedule(edit)
	if err != nil {
		return kudo.InstanceSpec{}, err
	}
	for _, text := range decision.Warnings {
		p.event(warning, eventAdmissionWarning, text)
	}
	spec := decision.Spec
	spec.OperatorVersionDigest, spec.RequestedBy = digest, &kudo.Requester{Name: identity.LocalUser}
	if _, fromKUDO := lastKUDORun(&p.status); fromKUDO && spec.DriftPolicy == "" {
		spec.DriftPolicy = kudo.DriftReport
	}
	return spec, nil
}
