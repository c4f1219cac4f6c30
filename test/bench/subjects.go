package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/util/cert"

	"planwright.dev/planwright/internal/localcluster"
	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

const (
	baselineName   = "baseline"
	planwrightName = "Planwright"
	// subjectUser is who a controller is in the audit log.
	subjectUser = "subject"
)

// subject is what is measured: a controller, or the baseline.
type subject struct {
	name string
	// start installs it, ready for Instances of the site's workload.
	start    func(context.Context, *site) error
	instance object
	// work, if set, does after each create what a controller would.
	work func(ctx context.Context, s *site, name string) error
}

var (
	kudoInstance = object{kudo.SchemeGroupVersion.WithResource("instances"),
		`{"apiVersion": "kudo.dev/v1beta1", "kind": "Instance", "metadata": {"name": "NAME"}, "spec": {"operatorVersion": {"name": "app-1.0.0"}}}`}
	kroInstance = object{schema.GroupVersionResource{Group: "kro.run", Version: "v1alpha1", Resource: "apps"},
		`{"apiVersion": "kro.run/v1alpha1", "kind": "App", "metadata": {"name": "NAME"}, "spec": {"name": "NAME"}}`}
)

func (o options) planwright() subject {
	return subject{name: planwrightName, instance: kudoInstance, start: func(ctx context.Context, s *site) error {
		if err := s.startController(ctx, o); err != nil {
			return err
		}
		return s.storeVersion(ctx)
	}}
}

func (o options) controllers() []subject {
	subjects := []subject{o.planwright()}
	if o.kudo.program != "" {
		subjects = append(subjects, subject{name: "KUDO", instance: kudoInstance, start: o.kudo.startKUDO})
	}
	if o.kro.program != "" {
		subjects = append(subjects, subject{name: "kro", instance: kroInstance, start: o.kro.startKro})
	}
	return subjects
}

func (o options) subjects() []subject {
	return append([]subject{baseline, replay}, o.controllers()...)
}

func (s *site) startController(ctx context.Context, o options) error {
	launch := localcluster.ControllerOptions{Binary: o.controller, Kubeconfig: s.subjectKubeconfig, LogFile: filepath.Join(s.Dir, "controller.log")}
	if o.profile != "" {
		launch.Flags = []string{"--pprof"}
	}
	controller, err := localcluster.StartController(launch)
	if err != nil {
		return err
	}
	s.process, s.controller = controller.Process, controller
	return controller.AwaitReady(ctx)
}

// storeVersion stores the workload as a package, in every namespace.
func (s *site) storeVersion(ctx context.Context) error {
	version := testenv.Version("app", "1.0.0")
	for i, step := range s.workload.steps {
		var documents []string
		for _, o := range step {
			documents = append(documents, o.named("{{ .Name }}"))
		}
		version.Apply(fmt.Sprint("step", i), documents...)
	}
	version.Plan("deploy", "step0", "step1")
	version.APIVersion, version.Kind = kudo.SchemeGroupVersion.String(), "OperatorVersion"
	manifest, err := json.Marshal(version.OperatorVersion)
	for _, namespace := range namespaces {
		if err == nil {
			err = s.create(ctx, kudo.SchemeGroupVersion.WithResource("operatorversions"), namespace, string(manifest))
		}
	}
	return err
}

func (p peer) startKUDO(ctx context.Context, s *site) error {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return err
	}
	for name, content := range map[string][]byte{"tls.crt": certificate, "tls.key": key} {
		if err := os.WriteFile(filepath.Join(s.Dir, name), content, 0o600); err != nil {
			return err
		}
	}
	bundle, err := json.Marshal(certificate)
	if err != nil {
		return err
	}
	webhook := fmt.Sprintf(`{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": {"name": "kudo"},
  "webhooks": [{"name": "instances.kudo.dev", "sideEffects": "None", "admissionReviewVersions": ["v1beta1"],
    "clientConfig": {"url": "https://127.0.0.1:443/admit-kudo-dev-v1beta1-instance", "caBundle": %s},
    "rules": [{"operations": ["CREATE", "UPDATE"], "apiGroups": ["kudo.dev"], "apiVersions": ["v1beta1"], "resources": ["instances"]}]}]}`, bundle)
	if err := s.create(ctx, schema.GroupVersionResource{Group: "admissionregistration.k8s.io", Version: "v1", Resource: "mutatingwebhookconfigurations"}, "", webhook); err != nil {
		return err
	}
	if err := p.launch(ctx, s, "KUDO_CERT_DIR="+s.Dir, p.program); err != nil {
		return err
	}
	return s.storeVersion(ctx)
}

func (p peer) startKro(ctx context.Context, s *site) error {
	err := p.launch(ctx, s, p.program, "--metrics-bind-address=0", "--health-probe-bind-address=0", "--client-qps=100000", "--client-burst=100000",
		fmt.Sprint("--dynamic-controller-concurrent-reconciles=", parallel),
		"--dynamic-controller-rate-limiter-rate-limit=100000", "--dynamic-controller-rate-limiter-burst-limit=100000")
	if err != nil {
		return err
	}
	var resources []string
	for i, step := range s.workload.steps {
		// A reference is what orders two objects in kro.
		name := "${schema.spec.name}"
		if i > 0 {
			first := s.workload.steps[0]
			name = fmt.Sprintf("${%s.metadata.name}", first[len(first)-1].resource.Resource)
		}
		for _, o := range step {
			readyWhen := "[]"
			if o == deployment {
				readyWhen = `["${deployments.status.availableReplicas == 1}"]`
			}
			resources = append(resources, fmt.Sprintf(`{"id": %q, "readyWhen": %s, "template": %s}`, o.resource.Resource, readyWhen, o.named(name)))
		}
	}
	return s.create(ctx, kroInstance.resource.GroupVersion().WithResource("resourcegraphdefinitions"), "", fmt.Sprintf(
		`{"apiVersion": "kro.run/v1alpha1", "kind": "ResourceGraphDefinition", "metadata": {"name": "app"},
  "spec": {"schema": {"apiVersion": "v1alpha1", "kind": "App", "spec": {"name": "string"}}, "resources": [%s]}}`, strings.Join(resources, ", ")))
}

// launch takes a command line that may begin with variables.
func (p peer) launch(ctx context.Context, s *site, command ...string) (err error) {
	if err := s.installCRDs(ctx, p.crds); err != nil {
		return err
	}
	s.process, err = localcluster.StartProcess(filepath.Join(s.Dir, "peer.log"), "env", append([]string{"KUBECONFIG=" + s.subjectKubeconfig}, command...)...)
	return err
}
