package preview

import (
	"errors"
	"fmt"
	"io"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"planwright.dev/planwright/internal/cli/output"
	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/owner"
	"planwright.dev/planwright/pkg/resource"
)

const contextLines = 3

// The metadata that the server or the controller keeps, and no package means.
var (
	bookkeepingFields      = []string{"creationTimestamp", "generation", "managedFields", "ownerReferences", "resourceVersion", "uid"}
	bookkeepingAnnotations = []string{
		kudo.PlanAnnotation, kudo.PhaseAnnotation, kudo.StepAnnotation, kudo.PlanUIDAnnotation, kudo.ExpectedDigestAnnotation,
		owner.NameAnnotation, owner.TypeAnnotation, owner.UIDAnnotation,
		resource.AppliedHashAnnotation, resource.DroppedFieldsAnnotation,
	}
)

var lineColors = map[byte]output.Color{'-': output.Red, '+': output.Green, '@': output.Cyan}

// Summary counts the objects that would change.
type Summary struct{ Created, Changed, Deleted int }

func (s Summary) String() string {
	return fmt.Sprintf("%d to create, %d to change, %d to delete", s.Created, s.Changed, s.Deleted)
}

// Print writes a unified diff to out and the notes to notes, with secret values hidden.
// Its error lists the writes that would fail.
func (r *Result) Print(out, notes io.Writer, palette output.Palette) (Summary, error) {
	var summary Summary
	var failures []error
	remarks := slices.Clone(r.Notes)
	for _, change := range r.Changes {
		text, err := r.diff(change)
		if err != nil {
			return summary, fmt.Errorf("%s: %w", change.Key, err)
		}
		switch {
		case text == "":
		case change.Before == nil:
			summary.Created++
		case change.After == nil:
			summary.Deleted++
		default:
			summary.Changed++
		}
		if _, err := io.WriteString(out, paint(text, palette)); err != nil {
			return summary, err
		}
		if change.Note != "" {
			remarks = append(remarks, change.String()+" "+change.Note+".")
		}
		if change.Err != nil {
			failures = append(failures, errors.New(r.masker.Text(change.Err.Error())))
		}
	}
	for _, remark := range remarks {
		fmt.Fprintln(notes, output.Line(r.masker.Text(remark)))
	}
	return summary, errors.Join(failures...)
}

func (r *Result) diff(change Change) (string, error) {
	before, after := essence(change.Before), essence(change.After)
	if reflect.DeepEqual(before, after) {
		return "", nil
	}
	name := r.masker.Text(path.Join(change.GroupKind.String(), change.Namespace, change.Name))
	diff := difflib.UnifiedDiff{FromFile: "live/" + name, ToFile: "planned/" + name, Context: contextLines}
	var err error
	if diff.A, err = r.lines(before); err != nil {
		return "", err
	}
	if diff.B, err = r.lines(after); err != nil {
		return "", err
	}
	return difflib.GetUnifiedDiffString(diff)
}

func (r *Result) lines(object map[string]any) ([]string, error) {
	if object == nil {
		return nil, nil
	}
	text, err := yaml.Marshal(r.masker.Object(object))
	return slices.Collect(strings.Lines(string(text))), err
}

// essence returns a copy of an object without its status and bookkeeping, or nil for none.
func essence(object *unstructured.Unstructured) map[string]any {
	if object == nil {
		return nil
	}
	fields := object.DeepCopy().Object
	delete(fields, "status")
	metadata := nested.Map(fields, "metadata")
	for _, field := range bookkeepingFields {
		delete(metadata, field)
	}
	annotations := nested.Map(metadata, "annotations")
	for _, key := range bookkeepingAnnotations {
		delete(annotations, key)
	}
	if len(annotations) == 0 {
		delete(metadata, "annotations")
	}
	return fields
}

func paint(diff string, palette output.Palette) string {
	var painted strings.Builder
	for line := range strings.Lines(output.Lines(diff)) {
		painted.WriteString(palette.Paint(lineColors[line[0]], strings.TrimSuffix(line, "\n")) + "\n")
	}
	return painted.String()
}
