package testenv

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// VersionBuilder builds an OperatorVersion. Each method returns the builder.
type VersionBuilder struct{ *kudo.OperatorVersion }

// Version starts the OperatorVersion named OPERATOR-VERSION.
func Version(operator, version string) *VersionBuilder {
	return &VersionBuilder{&kudo.OperatorVersion{
		ObjectMeta: metav1.ObjectMeta{Name: kudo.OperatorVersionName(operator, "", version)},
		Spec: kudo.OperatorVersionSpec{
			Operator:  corev1.ObjectReference{Kind: "Operator", Name: operator},
			Version:   version,
			Templates: map[string]string{},
			Plans:     map[string]kudo.Plan{},
		},
	}}
}

// Param adds a parameter with a default.
func (b *VersionBuilder) Param(name, value string) *VersionBuilder {
	return b.Parameter(kudo.Parameter{Name: name, Default: &value})
}

// Parameter adds any parameter.
func (b *VersionBuilder) Parameter(parameter kudo.Parameter) *VersionBuilder {
	b.Spec.Parameters = append(b.Spec.Parameters, parameter)
	return b
}

// Template adds a template.
func (b *VersionBuilder) Template(name, text string) *VersionBuilder {
	b.Spec.Templates[name] = text
	return b
}

// Task adds any task.
func (b *VersionBuilder) Task(name string, kind kudo.TaskKind, spec kudo.TaskSpec) *VersionBuilder {
	b.Spec.Tasks = append(b.Spec.Tasks, kudo.Task{Name: name, Kind: kind, Spec: spec})
	return b
}

// Apply adds an Apply task, and the template TASK.yaml made of the documents.
func (b *VersionBuilder) Apply(task string, documents ...string) *VersionBuilder {
	return b.resourceTask(task, kudo.ApplyTask, "", documents)
}

// Delete is Apply for a Delete task.
func (b *VersionBuilder) Delete(task string, documents ...string) *VersionBuilder {
	return b.resourceTask(task, kudo.DeleteTask, "", documents)
}

// Toggle is Apply for a Toggle task.
func (b *VersionBuilder) Toggle(task, parameter string, documents ...string) *VersionBuilder {
	return b.resourceTask(task, kudo.ToggleTask, parameter, documents)
}

func (b *VersionBuilder) resourceTask(task string, kind kudo.TaskKind, parameter string, documents []string) *VersionBuilder {
	return b.Template(task+".yaml", strings.Join(documents, "\n---\n")).
		Task(task, kind, kudo.TaskSpec{Resources: []string{task + ".yaml"}, Parameter: parameter})
}

// Plan adds a plan with one serial phase, "main", that has a step for each task, named after it.
func (b *VersionBuilder) Plan(name string, tasks ...string) *VersionBuilder {
	phase := kudo.Phase{Name: "main", Strategy: kudo.Serial}
	for _, task := range tasks {
		phase.Steps = append(phase.Steps, kudo.Step{Name: task, Tasks: []string{task}})
	}
	b.Spec.Plans[name] = kudo.Plan{Strategy: kudo.Serial, Phases: []kudo.Phase{phase}}
	return b
}

// EditPlan changes a plan that was added, for example to set a timeout.
func (b *VersionBuilder) EditPlan(name string, edit func(*kudo.Plan)) *VersionBuilder {
	plan := b.Spec.Plans[name]
	edit(&plan)
	b.Spec.Plans[name] = plan
	return b
}

// ConfigMap returns the manifest of a ConfigMap whose key "value" holds the value.
func ConfigMap(name, value string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: ConfigMap
metadata:
  name: %s
data:
  value: "%s"
`, name, value)
}

// Deployment returns the manifest of a Deployment with one replica.
func Deployment(name string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata:
  name: %s
spec:
  replicas: 1
  selector:
    matchLabels:
      app: %[1]s
  template:
    metadata:
      labels:
        app: %[1]s
    spec:
      containers:
        - name: main
          image: nginx
`, name)
}

// Job returns the manifest of a Job that fails with its first failed pod.
func Job(name string) string {
	return fmt.Sprintf(`apiVersion: batch/v1
kind: Job
metadata:
  name: %s
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: ["true"]
`, name)
}
