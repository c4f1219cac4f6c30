package packages

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"

	"planwright.dev/planwright/pkg/render"
)

var strictDecoder = serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()

// checkObjects compares rendered objects with Kubernetes' built-in types. It only warns,
// because a cluster may be newer than those, and a placeholder may be of the wrong type.
func (v *verifier) checkObjects(plan *render.Plan) {
	for _, task := range tasksOf(plan) {
		for _, object := range task.Objects {
			if object.Template == "" || task.Action == render.ActionDelete {
				continue
			}
			kind := (&unstructured.Unstructured{Object: object.Manifest}).GetKind()
			for _, complaint := range append(schemaComplaints(object.Manifest), object.Warnings...) {
				line := keyLine(v.spec.Templates[object.Template], complaint)
				v.add(lint, Finding{File: templateFile(object.Template), Line: line, Message: kind + ": " + complaint})
			}
		}
	}
}

func schemaComplaints(manifest map[string]any) []string {
	text, err := json.Marshal(manifest)
	if err == nil {
		_, _, err = strictDecoder.Decode(text, nil, nil)
	}
	if err == nil || runtime.IsNotRegisteredError(err) {
		return nil
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return []string{fmt.Sprintf("field %q takes %s, not %s", mismatch.Field, mismatch.Type, mismatch.Value)}
	}
	strict, ok := runtime.AsStrictDecodingError(err)
	if !ok {
		return []string{err.Error()}
	}
	var complaints []string
	for _, err := range strict.Errors() {
		complaints = append(complaints, err.Error())
	}
	return complaints
}

var fieldPath = regexp.MustCompile(`field "([^"]+)"`)

// keyLine follows the field path that a complaint quotes down a template. It returns 0 if that leads nowhere.
func keyLine(template, complaint string) int {
	match := fieldPath.FindStringSubmatch(complaint)
	if match == nil {
		return 0
	}
	keys, number := strings.Split(match[1], "."), 0
	for line := range strings.Lines(template) {
		number++
		key, _, _ := strings.Cut(keys[0], "[")
		if strings.HasPrefix(strings.TrimLeft(line, " -"), key+":") {
			if keys = keys[1:]; len(keys) == 0 {
				return number
			}
		}
	}
	return 0
}

func tasksOf(plan *render.Plan) []render.Task {
	var tasks []render.Task
	for _, phase := range plan.Phases {
		for _, step := range phase.Steps {
			tasks = append(tasks, step.Tasks...)
		}
	}
	return tasks
}
