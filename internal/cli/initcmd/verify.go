package initcmd

import (
	"context"
	"errors"
	"fmt"

	"planwright.dev/planwright/deploy"
)

// verifyInstallation prints what is wrong with an installation, and fails if anything is.
func (s *session) verifyInstallation(ctx context.Context) error {
	found, err := s.survey(ctx)
	if err != nil {
		return err
	}
	if found.installed == nil && !s.crdOnly {
		return fmt.Errorf("the controller is not installed; see '%s init --help'", s.env.Name)
	}
	s.controller = s.wanted(found.installed)
	problems, err := s.problems(ctx, found)
	if err != nil {
		return err
	}
	for _, problem := range problems {
		s.say("%s", problem)
	}
	if len(problems) > 0 {
		return errors.New("the installation is not in order")
	}
	s.say("The installation is in order.")
	return nil
}

func (s *session) problems(ctx context.Context, found survey) (problems []string, err error) {
	lacking, err := s.objects().Lacking(ctx, s.Dynamic)
	if err != nil {
		return nil, err
	}
	for _, obj := range lacking {
		// Its replicas and resources are the administrator's to tune, so only its settings and health count.
		if obj.GetKind() != "Deployment" {
			problems = append(problems, deploy.Describe(obj)+" is missing or differs; --upgrade restores it")
		}
	}
	if found.kudo.Present() {
		problems = append(problems, fmt.Sprintf("KUDO is installed too (%s); --replace-kudo retires it", found.kudo))
	}
	if s.crdOnly {
		return problems, nil
	}
	if s.controller != *found.installed {
		problems = append(problems, fmt.Sprintf("The controller has other settings (image %s); --upgrade changes them", found.installed.Image))
	}
	check := s.checkReady
	if s.wait {
		check = func(ctx context.Context) error { return s.await(ctx, "the controller", s.checkReady) }
	}
	if err := check(ctx); err != nil {
		problems = append(problems, "The controller is not ready: "+err.Error())
	}
	orphans, err := s.orphans(ctx)
	if len(orphans) > 0 {
		problems = append(problems, notAdopted(orphans)+"; --replace-kudo adopts them")
	}
	return problems, err
}
