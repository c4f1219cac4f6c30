package resource

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"planwright.dev/planwright/internal/nested"
	"planwright.dev/planwright/pkg/redact"
)

// withoutValue removes the refused value from a cause. It may be a parameter
// that came from a Secret, or a whole pod template with several of them.
func withoutValue(cause string) string {
	cause, _, _ = strings.Cut(cause, "\n") // A Pod's refusal goes on with a diff.
	verdict, rest, _ := strings.Cut(cause, ": ")
	if verdict != "Invalid value" && verdict != "Unsupported value" {
		return cause
	}
	decoder := json.NewDecoder(strings.NewReader(rest))
	if literal, err := strconv.QuotedPrefix(rest); err == nil {
		return verdict + rest[len(literal):]
	} else if decoder.Decode(&json.RawMessage{}) == nil {
		return verdict + rest[decoder.InputOffset():]
	} else if end := strings.LastIndex(rest, "}: "); end >= 0 {
		return verdict + rest[end+1:] // Older servers print Go syntax.
	}
	return cause
}

// scrub removes a Secret's values, plain and encoded, from a message. An
// admission webhook or policy may have put them there.
func scrub(message string, manifest *unstructured.Unstructured, stored ...*unstructured.Unstructured) string {
	if kindOf(manifest) != SecretKind {
		return message
	}
	var values []string
	for _, secret := range append([]*unstructured.Unstructured{manifest}, stored...) {
		for _, value := range nested.Map(secret.Object, "data") {
			decoded, _ := base64.StdEncoding.DecodeString(text(value)) // checkManifest or the server has vouched for it.
			values = append(values, string(decoded))
		}
	}
	return redact.Message(message, "[redacted]", values)
}

// admissionReason is what a webhook or a policy says after the server has named it.
var admissionReason = regexp.MustCompile(`(?s)( denied (?:the )?request): .*`)

// withoutAdmissionReason stands in for scrub where the Secret's values are not known.
func withoutAdmissionReason(err error) error {
	status := statusOf(err)
	if status.Code == 0 {
		return err
	}
	status.Message = admissionReason.ReplaceAllString(status.Message, "$1")
	return &apierrors.StatusError{ErrStatus: status}
}
