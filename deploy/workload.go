package deploy

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"planwright.dev/planwright/pkg/admission"
)

// KUDO's `diagnostics` finds the controller's namespace, pods and Service by this label.
const diagnosticsLabel, diagnosticsValue = "app", "kudo-manager"

// Options are what differs between installations. The zero value gives install.yaml.
type Options struct {
	Image      string
	PullPolicy corev1.PullPolicy
	// ServiceAccount is an existing one, in Namespace, for the pods to run as.
	ServiceAccount string
}

func service() *corev1.Service {
	s := &corev1.Service{ObjectMeta: objectMeta(Namespace, admission.ServiceName), Spec: corev1.ServiceSpec{
		Selector: selectorLabels(),
		Ports: []corev1.ServicePort{
			{Name: "webhook", Port: admission.ServicePort, TargetPort: intstr.FromString("webhook")},
			{Name: "http", Port: HTTPPort, TargetPort: intstr.FromString("http")},
		},
	}}
	s.Labels[diagnosticsLabel] = diagnosticsValue
	return s
}

func deployment(o Options) *appsv1.Deployment {
	selector := &metav1.LabelSelector{MatchLabels: selectorLabels()}
	pod := objectMeta("", "")
	pod.Labels[diagnosticsLabel] = diagnosticsValue
	return &appsv1.Deployment{ObjectMeta: objectMeta(Namespace, Name), Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(2)),
		Selector: selector,
		Strategy: appsv1.DeploymentStrategy{
			Type:          appsv1.RollingUpdateDeploymentStrategyType,
			RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0)), MaxSurge: new(intstr.FromInt32(1))},
		},
		Template: corev1.PodTemplateSpec{ObjectMeta: pod, Spec: corev1.PodSpec{
			ServiceAccountName: cmp.Or(o.ServiceAccount, Name),
			NodeSelector:       map[string]string{corev1.LabelOSStable: "linux"},
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot:   new(true),
				RunAsUser:      new(int64(65532)),
				RunAsGroup:     new(int64(65532)),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			// ScheduleAnyway lets both replicas run in a cluster of one node.
			TopologySpreadConstraints: []corev1.TopologySpreadConstraint{
				{TopologyKey: corev1.LabelHostname, MaxSkew: 1, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: selector},
				{TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: selector},
			},
			Containers: []corev1.Container{container(o)},
		}},
	}}
}

func container(o Options) corev1.Container {
	return corev1.Container{
		Name:            Name,
		Image:           cmp.Or(o.Image, PlaceholderImage),
		ImagePullPolicy: o.PullPolicy,
		Ports: []corev1.ContainerPort{
			{Name: "webhook", ContainerPort: WebhookPort},
			{Name: "http", ContainerPort: HTTPPort},
		},
		// The Go runtime then collects harder as it nears the limit, instead of being killed.
		Env: []corev1.EnvVar{{Name: "GOMEMLIMIT", ValueFrom: &corev1.EnvVarSource{
			ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: "limits.memory", Divisor: resource.MustParse("1")},
		}}},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")},
		},
		ReadinessProbe: probe("/readyz", 2),
		LivenessProbe:  probe("/healthz", 10),
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

func probe(path string, periodSeconds int32) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:   corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromString("http")}},
		PeriodSeconds:  periodSeconds,
		TimeoutSeconds: 5,
	}
}

func disruptionBudget() *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: objectMeta(Namespace, Name), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector:                   &metav1.LabelSelector{MatchLabels: selectorLabels()},
		MaxUnavailable:             new(intstr.FromInt32(1)),
		UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
	}}
}
