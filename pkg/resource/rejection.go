package resource

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A Rejection is a refusal that waiting cannot cure.
type Rejection struct {
	// Immutable means that the object is refused only as a change to the one that exists.
	Immutable bool
	// Fields are the fields at fault, where they are known.
	Fields []string
	// Err names the object and the fields.
	Err error
}

func (r *Rejection) Error() string { return r.Err.Error() }

// Unwrap returns Err.
func (r *Rejection) Unwrap() error { return r.Err }

func rejectField(obj *unstructured.Unstructured, field, problem string) *Rejection {
	return &Rejection{Fields: []string{field}, Err: fmt.Errorf("%s is invalid: %s %s", describe(obj), field, problem)}
}

// isPermanent reports whether the server will refuse the same request again.
func isPermanent(err error) bool {
	if err == nil {
		return false
	}
	message := err.Error()
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		// These come as a 500, except for the last, which is a 403.
		strings.Contains(message, schemaError) ||
		strings.Contains(message, "failed to convert new object") && !strings.Contains(message, "conversion webhook") ||
		strings.Contains(message, "request is too large") || strings.Contains(message, "message larger than max") ||
		strings.Contains(message, "must support resize")
}

// isConflictOn tells a conflict on the object from one on, say, a quota that it counts against.
func isConflictOn(err error, obj *unstructured.Unstructured) bool {
	if !apierrors.IsConflict(err) {
		return false
	}
	details := statusOf(err).Details
	return details != nil && details.Name == obj.GetName() && (details.Kind != "resourcequotas" || obj.GetKind() == "ResourceQuota")
}

func statusOf(err error) metav1.Status {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return status.Status()
	}
	return metav1.Status{}
}

func causesOf(err error) []metav1.StatusCause {
	if details := statusOf(err).Details; details != nil {
		return details.Causes
	}
	return nil
}

func hasCauseOn(err error, field string) bool {
	return slices.ContainsFunc(causesOf(err), func(c metav1.StatusCause) bool { return c.Field == field })
}

// classify turns the error of a write into a Rejection or a transient error.
// Either names the object, and is free of the values that the server echoed
// from the manifest or from the stored object.
func classify(err error, manifest *unstructured.Unstructured, stored ...*unstructured.Unstructured) error {
	if err == nil {
		return nil
	}
	if isPermanent(err) {
		fields, problems := problemsOf(err, manifest, stored...)
		return &Rejection{Fields: fields, Err: fmt.Errorf("%s is invalid: %s", describe(manifest), problems)}
	}
	if status := statusOf(err); status.Code != 0 {
		// Still a StatusError, so that callers can tell a 403 from a 409.
		status.Message = scrub(status.Message, manifest, stored...)
		err = &apierrors.StatusError{ErrStatus: status}
	}
	return fmt.Errorf("applying %s: %w", describe(manifest), err)
}

// maxProblems is how many problems one message lists.
const maxProblems = 8

// problemsOf returns the fields that a permanent error names, and its message.
func problemsOf(err error, manifest *unstructured.Unstructured, stored ...*unstructured.Unstructured) (fields []string, message string) {
	var problems []string
	add := func(field, problem string) {
		if field != "" {
			field = strings.Replace(field, "<nil>", "the object", 1)
			fields = append(fields, field)
			problem = field + ": " + problem
		}
		problems = append(problems, scrub(problem, manifest, stored...))
	}
	for _, cause := range causesOf(err) {
		add(cause.Field, withoutValue(cause.Message))
	}
	faults := schemaFaults(err)
	if slices.ContainsFunc(faults, isIncurable) {
		faults = slices.DeleteFunc(faults, func(fault string) bool { return !isIncurable(fault) })
	}
	for _, fault := range faults {
		field, problem, _ := strings.Cut(fault[1:], ": ")
		if p, err := parsePath(field); err == nil {
			field = p.String()
		}
		if problem, _, _ = strings.Cut(problem, ", got "); problem == "expected string" {
			problem += "; put the value in quotes"
		}
		add(field, problem)
	}
	if len(problems) == 0 && strings.Contains(err.Error(), "quantit") {
		for _, field := range spell(badQuantities(manifest.Object, nil)) {
			add(field, "not a quantity, such as 500m or 2Gi")
		}
	}
	if len(problems) == 0 {
		add("", err.Error())
	}
	if problems = slices.Compact(problems); len(problems) > maxProblems {
		problems = append(problems[:maxProblems], fmt.Sprintf("and %d more", len(problems)-maxProblems))
	}
	return slices.Compact(fields), strings.Join(problems, "; ")
}

// badQuantities finds what the server reports without saying where it is.
func badQuantities(value any, at path) []path {
	var found []path
	switch v := value.(type) {
	case map[string]any:
		for field, child := range v {
			found = append(found, badQuantities(child, at.with(step{field: field}))...)
		}
	case []any:
		for i, item := range v {
			s, _ := everything.picks(i, item)
			found = append(found, badQuantities(item, at.with(s))...)
		}
	default:
		if _, ok := asQuantity(v); !ok && holdsQuantity(at) {
			found = append(found, at)
		}
	}
	return found
}
