package render

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/resource"
)

const (
	waiterImage = "busybox"
	// A shell that is PID 1 ignores TERM unless it traps it, and runs the trap only while it waits.
	waiterScript = "trap 'exit 0' TERM INT; while :; do sleep 3600 & wait $!; done"
)

var (
	pipeKey     = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)
	notNamePart = regexp.MustCompile(`[^a-z0-9]+`)
)

// begin starts on a plan. Its artifacts are named first, since any of its templates may mention them.
func (r *renderer) begin(name string, plan *kudo.Plan) error {
	r.plan, r.pipes, r.userData.secrets = name, map[string]string{}, nil
	keys := map[[2]string]string{}
	for use := range taskUses(plan) {
		task := r.tasks[use.task]
		if task == nil || task.Kind != kudo.PipeTask {
			continue
		}
		for _, pipe := range task.Spec.Pipe {
			if _, taken := r.pipes[pipe.Key]; taken {
				return use.fail(badSpec("pipe key %q is used twice in plan %q", pipe.Key, name))
			}
			r.pipes[pipe.Key] = r.pipeName(use.place, use.task, pipe.Key)
			object := [2]string{pipe.Kind, r.pipes[pipe.Key]}
			if other, taken := keys[object]; taken {
				return use.fail(badSpec("pipe keys %q and %q give the same name; make them differ in letters or digits", other, pipe.Key))
			}
			keys[object] = pipe.Key
		}
	}
	return nil
}

// pipeName is KUDO's INSTANCE.PLAN.PHASE.STEP.TASK.SUFFIX wherever that is a valid name.
func (r *renderer) pipeName(at place, task, suffix string) string {
	var parts []string
	for _, part := range []string{r.in.Name, r.plan, at.phase, at.step, task, suffix} {
		if part = notNamePart.ReplaceAllString(strings.ToLower(part), ""); part != "" {
			parts = append(parts, part)
		}
	}
	return fitName(strings.Join(parts, "."))
}

func (r *renderer) pipe(task *kudo.Task, at place) ([]Object, []Artifact, error) {
	spec := &task.Spec.PipeTaskSpec
	if err := checkPipe(spec); err != nil {
		return nil, nil, because(ReasonTaskBuild, err)
	}
	manifest, err := r.only(spec.Pod, r.variables(at), "Pod")
	if err != nil {
		return nil, nil, err
	}
	if err := addWaiter(nested.EnsureMap(manifest, "spec"), spec.Pipe); err != nil {
		return nil, nil, because(ReasonResourceValidation, fmt.Errorf("template %s: %w", spec.Pod, err))
	}
	nested.EnsureMap(manifest, "metadata")["name"] = r.pipeName(at, task.Name, "pipepod")
	pod, err := r.finish(spec.Pod, manifest, ActionApply, at)
	if err != nil {
		return nil, nil, fmt.Errorf("template %s: %w", spec.Pod, err)
	}
	nested.Map(pod.Manifest, "metadata", "annotations")[kudo.PipePodAnnotation] = "true"

	artifacts := make([]Artifact, len(spec.Pipe))
	for i, pipe := range spec.Pipe {
		manifest := newManifest("v1", pipe.Kind, r.pipeName(at, task.Name, pipe.Key))
		if pipe.Kind == resource.SecretKind.Kind {
			manifest["type"] = string(corev1.SecretTypeOpaque)
		}
		artifacts[i] = Artifact{Path: pipePath(pipe), Env: pipe.EnvFile != ""}
		if artifacts[i].Object, err = r.finish("", manifest, ActionApply, at); err != nil {
			return nil, nil, err
		}
	}
	return []Object{pod}, artifacts, nil
}

func pipePath(pipe kudo.PipeSpec) string {
	return path.Clean(cmp.Or(pipe.File, pipe.EnvFile))
}

func checkPipe(spec *kudo.PipeTaskSpec) error {
	if spec.Pod == "" || len(spec.Pipe) == 0 {
		return errors.New("a Pipe task needs spec.pod and at least one entry in spec.pipe")
	}
	for _, pipe := range spec.Pipe {
		switch {
		case !pipeKey.MatchString(pipe.Key):
			return fmt.Errorf("pipe key %q must consist of letters, digits, '_' and '-'", pipe.Key)
		case (pipe.File == "") == (pipe.EnvFile == ""):
			return fmt.Errorf("pipe %q needs either file or envFile, and not both", pipe.Key)
		case pipe.Kind != resource.SecretKind.Kind && pipe.Kind != resource.ConfigMapKind.Kind:
			return fmt.Errorf("the kind of pipe %q must be Secret or ConfigMap", pipe.Key)
		case pipe.File != "" && len(validation.IsConfigMapKey(path.Base(pipePath(pipe)))) > 0:
			return fmt.Errorf("the name of file %q becomes a key, so it must consist of letters, digits, '.', '_' and '-'", pipe.File)
		}
	}
	return nil
}

// addWaiter gives the Pod the container that keeps its files readable once the init container is done.
func addWaiter(pod map[string]any, pipes []kudo.PipeSpec) error {
	inits := nested.Maps(pod, "initContainers")
	switch policy := nested.String(pod, "restartPolicy"); {
	case len(nested.Maps(pod, "containers")) > 0:
		return errors.New("a Pipe's Pod must have no containers: its init container writes the files")
	case len(inits) != 1:
		return errors.New("a Pipe's Pod must have exactly one init container")
	case policy != "" && policy != string(corev1.RestartPolicyOnFailure):
		return errors.New("the restartPolicy of a Pipe's Pod must be OnFailure or unset")
	}
	writer := inits[0]
	mount, err := sharedMount(pod, writer)
	if err != nil {
		return err
	}
	folder := strings.TrimSuffix(path.Clean(nested.String(mount, "mountPath")), "/") + "/"
	for _, pipe := range pipes {
		if !strings.HasPrefix(pipePath(pipe), folder) {
			return fmt.Errorf("file %s must be under %s, where the emptyDir is mounted", pipePath(pipe), folder)
		}
	}
	quoteScalars(writer)

	waiter := map[string]any{
		"name":            PipeContainer,
		"image":           waiterImage,
		"imagePullPolicy": string(corev1.PullIfNotPresent),
		"command":         []any{"/bin/sh", "-c"},
		"args":            []any{waiterScript},
		"volumeMounts":    []any{mount},
		// A quota wants these, and they reserve nothing more than the init container did.
		"resources": writer["resources"],
	}
	// As the same user the waiter can read the files, and passes the same Pod Security level.
	// If only the writer's image says who that is, the waiter has to be root to read them.
	if nested.Map(writer, "securityContext")["runAsUser"] != nil || nested.Map(pod, "securityContext")["runAsUser"] != nil {
		waiter["securityContext"] = writer["securityContext"]
	}
	pod["containers"] = []any{dropNulls(runtime.DeepCopyJSON(waiter), "")}
	pod["restartPolicy"] = string(corev1.RestartPolicyOnFailure)
	return nil
}

func sharedMount(pod, writer map[string]any) (map[string]any, error) {
	shared := slices.DeleteFunc(nested.Maps(pod, "volumes"), func(volume map[string]any) bool { return volume["emptyDir"] == nil })
	if len(shared) != 1 {
		return nil, errors.New("a Pipe's Pod must have exactly one emptyDir volume, to hold the files")
	}
	name := nested.String(shared[0], "name")
	for _, mount := range nested.Maps(writer, "volumeMounts") {
		if nested.String(mount, "name") == name {
			return mount, nil
		}
	}
	return nil, fmt.Errorf("the init container must mount volume %q", name)
}

// quoteScalars makes text of numbers and booleans in a container's command, arguments
// and environment. KUDO did so for a Pipe's Pod, and for no other object.
func quoteScalars(container map[string]any) {
	quoted := func(value any) any {
		switch value.(type) {
		case bool, int64, float64:
			return fmt.Sprint(value)
		default:
			return value
		}
	}
	for _, field := range []string{"command", "args"} {
		words, _ := container[field].([]any)
		for i := range words {
			words[i] = quoted(words[i])
		}
	}
	for _, variable := range nested.Maps(container, "env") {
		if value, ok := variable["value"]; ok {
			variable["value"] = quoted(value)
		}
	}
}
