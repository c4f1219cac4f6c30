package initcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"planwright.dev/planwright/deploy"
	"planwright.dev/planwright/pkg/admission"
)

// oldestKubernetes is the first release in which a webhook's matchConditions cannot be switched off.
var oldestKubernetes = version.MajorMinor(1, 30)

// survey is what a cluster holds before init changes it.
type survey struct {
	server *version.Version
	kudo   deploy.KUDO
	// installed is nil unless the controller's Deployment exists.
	installed *deploy.Options
	// localRun is the address of a local run's webhook, if one is registered.
	localRun       string
	localRunServes bool
}

func (s *session) survey(ctx context.Context) (found survey, err error) {
	server, err := s.Kube.Discovery().ServerVersionWithContext(ctx)
	if err != nil {
		return found, err
	}
	if found.server, err = version.ParseGeneric(server.GitVersion); err != nil {
		return found, fmt.Errorf("reading the server's version: %w", err)
	}
	if found.kudo, err = deploy.FindKUDO(ctx, s.Kube); err != nil {
		return found, err
	}
	if found.installed, err = deploy.FindInstalled(ctx, s.Kube); err != nil {
		return found, err
	}
	webhook, err := deploy.FindWebhook(ctx, s.Kube)
	if webhook != nil && webhook.URL != "" {
		found.localRun = webhook.URL
		found.localRunServes = admission.Probe(ctx, s.Kudo, cmp.Or(webhook.Namespace, deploy.Namespace)) == nil
	}
	return found, err
}

// decide returns the controller to install, or why init must not go on.
func (o *options) decide(found survey) (deploy.Options, error) {
	wanted := o.wanted(found.installed)
	switch {
	case found.server.LessThan(oldestKubernetes):
		return wanted, fmt.Errorf("the cluster runs Kubernetes %s, and Planwright needs %s or later", found.server, oldestKubernetes)
	case found.kudo.Present() && !o.replaceKUDO:
		return wanted, fmt.Errorf("KUDO is installed (%s), and the two controllers cannot run together; pass --replace-kudo to retire it and adopt its Instances", found.kudo)
	case o.crdOnly:
		return wanted, nil
	case found.localRunServes:
		return wanted, fmt.Errorf("a local run is serving this cluster at %s; stop it first", found.localRun)
	case wanted.Image == "":
		return wanted, errors.New("no image is published yet, so name your own: push it with 'make image IMAGE=REGISTRY/planwright:TAG', and pass --image REGISTRY/planwright:TAG")
	case found.installed != nil && wanted != *found.installed && !o.upgrade:
		return wanted, fmt.Errorf("the controller is installed already, with other settings (image %s); pass --upgrade to change them", found.installed.Image)
	}
	return wanted, nil
}

// wanted keeps whatever setting of the installed controller the flags do not name.
func (o *options) wanted(installed *deploy.Options) deploy.Options {
	if installed == nil {
		return o.controller
	}
	wanted := deploy.Options{
		Image:          cmp.Or(o.controller.Image, installed.Image),
		PullPolicy:     cmp.Or(o.controller.PullPolicy, installed.PullPolicy),
		ServiceAccount: cmp.Or(o.controller.ServiceAccount, installed.ServiceAccount),
	}
	if o.version != "" {
		wanted.Image = retag(wanted.Image, o.version)
	}
	return wanted
}

func retag(image, tag string) string {
	image, _, _ = strings.Cut(image, "@")
	// A colon before the last slash belongs to the registry's port.
	if colon := strings.LastIndex(image, ":"); colon > strings.LastIndex(image, "/") {
		image = image[:colon]
	}
	return image + ":" + tag
}

func (s *session) checkServiceAccount(ctx context.Context) error {
	name := s.controller.ServiceAccount
	if s.crdOnly || name == "" || name == deploy.Name {
		return nil
	}
	_, err := s.Kube.CoreV1().ServiceAccounts(deploy.Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("ServiceAccount %q does not exist in namespace %s; create it there first, or leave out --service-account", name, deploy.Namespace)
	}
	return err
}
