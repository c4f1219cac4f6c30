package initcmd

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"planwright.dev/planwright/deploy"
	"planwright.dev/planwright/pkg/admission"
)

func (s *session) install(ctx context.Context) error {
	found, changes, err := s.prepare(ctx)
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w\nNothing was changed. Installing needs the rights of a cluster administrator", err)
	}
	if err != nil {
		return err
	}
	if s.dryRun {
		return s.describe(ctx, found, changes)
	}
	if err := s.deleteManagers(ctx, found.kudo); err != nil {
		return err
	}
	if err := s.apply(ctx, found, changes); err != nil {
		return err
	}
	if err := s.deleteWebhook(ctx, found.kudo); err != nil {
		return err
	}
	if s.format.Structured() {
		if err := s.print(s.env.Out); err != nil {
			return err
		}
	}
	return s.finish(ctx, found)
}

// prepare finds what has to be applied, and checks that it can be.
func (s *session) prepare(ctx context.Context) (found survey, changes deploy.Objects, err error) {
	if found, err = s.survey(ctx); err != nil {
		return found, nil, err
	}
	if s.controller, err = s.decide(found); err != nil {
		return found, nil, err
	}
	if err := s.checkServiceAccount(ctx); err != nil {
		return found, nil, err
	}
	changes = s.objects()
	// Only --upgrade may change what an installed controller runs on.
	if found.installed != nil && !s.upgrade {
		if changes, err = changes.Missing(ctx, s.Dynamic); err != nil {
			return found, nil, err
		}
	}
	return found, changes, changes.Rehearse(ctx, s.Dynamic)
}

func (s *session) apply(ctx context.Context, found survey, changes deploy.Objects) error {
	// Applying a Service on top of its URL would make the configuration invalid.
	if found.localRun != "" && !s.crdOnly {
		if err := admission.Unregister(ctx, s.Kube); err != nil {
			return err
		}
		changes = s.objects()
	}
	if err := changes.Apply(ctx, s.Dynamic); err != nil {
		return err
	}
	switch {
	case len(changes) == 0:
		s.say("Planwright is installed already; --upgrade brings it up to date.")
	case s.crdOnly:
		s.say("Applied the CRDs.")
	default:
		s.say("Applied %d objects. The controller is %s, in namespace %s.", len(changes), s.controller.Image, deploy.Namespace)
	}
	return nil
}

// finish waits for the controller, if asked to, and deals with KUDO's Instances.
func (s *session) finish(ctx context.Context, found survey) error {
	served := !s.crdOnly || found.installed != nil || found.localRunServes
	if served && (s.replaceKUDO || s.wait && !s.crdOnly) {
		if err := s.waitUntilReady(ctx, !s.crdOnly || found.installed != nil); err != nil {
			return err
		}
	}
	orphans, err := s.orphans(ctx)
	switch {
	case err != nil || len(orphans) == 0:
		return err
	case !s.replaceKUDO:
		s.env.Warnf("%s; pass --replace-kudo to adopt them", notAdopted(orphans))
	case !served:
		s.env.Warnf("%s; start the controller with --webhook-url, and run this command again", notAdopted(orphans))
	default:
		return s.adoptAll(ctx, orphans)
	}
	return nil
}

func (s *session) describe(ctx context.Context, found survey, changes deploy.Objects) error {
	for _, manager := range found.kudo.Managers {
		s.say("Would delete StatefulSet %s/%s", manager.Namespace, manager.Name)
	}
	for _, obj := range changes {
		s.say("Would apply %s", deploy.Describe(obj))
	}
	if found.kudo.Webhook {
		s.say("Would delete MutatingWebhookConfiguration %s", deploy.KUDOWebhook)
	}
	if s.replaceKUDO {
		orphans, err := s.orphans(ctx)
		if err != nil {
			return err
		}
		for _, instance := range orphans {
			s.say("Would adopt Instance %s/%s", instance.Namespace, instance.Name)
		}
	}
	s.say("Nothing was changed (dry run).")
	return nil
}
