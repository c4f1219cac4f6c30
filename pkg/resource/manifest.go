package resource

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// Annotations that this package keeps on the objects it applies.
const (
	// AppliedHashAnnotation is a keyed hash of the manifest that was last applied in full.
	AppliedHashAnnotation = "planwright.dev/applied-hash"
	// DroppedFieldsAnnotation lists what had to be left out of that manifest.
	DroppedFieldsAnnotation = "planwright.dev/dropped-fields"
)

// perRunAnnotations change with every run, and are no reason to write.
var perRunAnnotations = []string{kudo.PlanAnnotation, kudo.PhaseAnnotation, kudo.StepAnnotation, kudo.PlanUIDAnnotation}

// serverMetadata is what a manifest made from an export carries along.
var serverMetadata = []string{
	"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
	"deletionGracePeriodSeconds", "managedFields", "selfLink",
}

// isBookkeeping reports whether a label or annotation is the controller's and not the application's.
func isBookkeeping(key string) bool {
	prefix, _, _ := strings.Cut(key, "/")
	return key == kudo.HeritageLabel || prefix == "kudo.dev" || prefix == "planwright.dev" || prefix == "operator-sdk"
}

// normalize returns a copy of a rendered object as it is compared and applied.
func normalize(desired *unstructured.Unstructured) *unstructured.Unstructured {
	kind := kindOf(desired)
	obj := nested.AsMap(withoutNulls(desired.Object, ""))
	delete(obj, "status")
	metadata := nested.EnsureMap(obj, "metadata")
	for _, field := range serverMetadata {
		delete(metadata, field)
	}
	annotations := nested.AsMap(metadata["annotations"])
	for _, key := range []string{AppliedHashAnnotation, DroppedFieldsAnnotation, kudo.LastAppliedAnnotation} {
		delete(annotations, key)
	}
	for _, field := range []string{"labels", "annotations"} {
		if isHollow(metadata[field]) {
			delete(metadata, field)
		}
	}

	switch kind {
	case ConfigMapKind:
		blankNulls(obj, desired.Object, "data", "binaryData")
	case SecretKind:
		blankNulls(obj, desired.Object, "data", "stringData")
		encodeStringData(obj)
	case clusterRoleKind:
		// The aggregation controller owns the rules, and even an empty list would wipe them.
		if obj["aggregationRule"] != nil {
			delete(obj, "rules")
		}
	}
	return &unstructured.Unstructured{Object: obj}
}

// withoutNulls copies the value of a field. A null means what it does in a
// plain create: a blank string among strings, and otherwise no field at all.
func withoutNulls(value any, field string) any {
	switch v := value.(type) {
	case map[string]any:
		out := make(map[string]any, len(v))
		for key, child := range v {
			switch {
			case key == "caBundle" && isPlaceholderBundle(child):
				// Applying it would wipe the bundle that an injector put there.
			case child != nil:
				out[key] = withoutNulls(child, key)
			case field == "labels" || field == "annotations" || field == "matchLabels" || field == "nodeSelector":
				out[key] = ""
			}
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			if item == nil && (field == "args" || field == "command" || field == "apiGroups") {
				item = ""
			}
			out[i] = withoutNulls(item, "")
		}
		return out
	}
	return value
}

// isPlaceholderBundle also knows the encoded line break that scaffolding tools write.
func isPlaceholderBundle(value any) bool { return value == "" || value == "Cg==" }

// blankNulls restores the keys of data maps that a blank parameter left without a value.
func blankNulls(obj, rendered map[string]any, fields ...string) {
	for _, field := range fields {
		for key, value := range nested.Map(rendered, field) {
			if value == nil || value == "" {
				nested.Map(obj, field)[key] = ""
			}
		}
	}
}

// encodeStringData moves stringData into data, where the server tracks each
// key. What is not a string stays behind for checkManifest to report.
func encodeStringData(secret map[string]any) {
	stringData := nested.Map(secret, "stringData")
	for key, value := range stringData {
		if s, ok := value.(string); ok {
			nested.EnsureMap(secret, "data")[key] = base64.StdEncoding.EncodeToString([]byte(s))
			delete(stringData, key)
		}
	}
	if isHollow(secret["stringData"]) {
		delete(secret, "stringData")
	}
}

// checkManifest refuses what the server would refuse without naming the field,
// or only by printing a Secret's value.
func checkManifest(manifest *unstructured.Unstructured) error {
	if manifest.GetName() == "" {
		return rejectField(manifest, "metadata.name", "is required, as a string; generateName cannot stand in for it")
	}
	if kindOf(manifest) != SecretKind {
		return nil
	}
	for _, field := range []string{"stringData", "data"} {
		data := nested.Map(manifest.Object, field)
		if data == nil && manifest.Object[field] != nil {
			return rejectField(manifest, field, "must be a map")
		}
		for _, key := range slices.Sorted(maps.Keys(data)) {
			value, ok := data[key].(string)
			if !ok {
				return rejectField(manifest, field+"."+key, "must be a string; put it in quotes")
			}
			if _, err := base64.StdEncoding.DecodeString(value); err != nil {
				return rejectField(manifest, field+"."+key, "is not base64; encode it, or move it to stringData")
			}
		}
	}
	return nil
}

// hashOf identifies a normalized manifest, leaving out what is no reason to
// write. It is keyed, so that it gives no hold on a Secret's values.
func hashOf(key []byte, manifest *unstructured.Unstructured) string {
	content := manifest.Object
	if ignored := ignoredPaths(manifest, manifest); len(ignored) > 0 {
		content = nested.AsMap(nested.Clone(content))
		for _, p := range ignored {
			p.set(content, nil)
		}
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(appendCanonical(make([]byte, 0, 2048), content, false))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// appendCanonical encodes a value so that only equal values encode alike.
func appendCanonical(b []byte, value any, isAnnotations bool) []byte {
	switch v := value.(type) {
	case map[string]any:
		keys := make([]string, 0, 16)
		for key := range v {
			if !isAnnotations || !slices.Contains(perRunAnnotations, key) {
				keys = append(keys, key)
			}
		}
		slices.Sort(keys)
		b = append(b, '{')
		for _, key := range keys {
			b = appendCanonical(appendString(b, key), v[key], key == "annotations")
		}
		return append(b, '}')
	case []any:
		b = append(b, '[')
		for _, item := range v {
			b = appendCanonical(b, item, false)
		}
		return append(b, ']')
	case string:
		return appendString(b, v)
	case int64:
		return append(strconv.AppendInt(b, v, 10), ',')
	case float64:
		// A whole number comes back from the record as an int64.
		return append(strconv.AppendFloat(b, v, 'f', -1, 64), ',')
	}
	return fmt.Append(b, value, ",")
}

func appendString(b []byte, s string) []byte {
	return append(append(strconv.AppendInt(b, int64(len(s)), 10), ':'), s...)
}
