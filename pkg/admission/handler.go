package admission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"planwright.dev/planwright/pkg/catalog"
	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/metrics"
	"planwright.dev/planwright/pkg/plan"
)

// The resources that are admitted. Each is served at the path of its name.
const (
	instances          = "instances"
	operatorVersions   = "operatorversions"
	profiles           = "operatingsystemprofiles"
	replicationSources = "replicationsources"
)

// maxReviewBytes holds two objects of the API server's largest request, and the envelope.
const maxReviewBytes = 7 << 20

// Config holds what the handler reads from.
type Config struct {
	Catalog  *catalog.Catalog
	Key      identity.Key
	Reviewer *identity.Reviewer
	// Clock stamps edits. The default is the real one.
	Clock clock.PassiveClock
}

type handler struct{ Config }

// NewHandler returns the handler of every webhook in Configuration.
func NewHandler(config Config) http.Handler {
	if config.Clock == nil {
		config.Clock = clock.RealClock{}
	}
	h := &handler{config}
	mux := http.NewServeMux()
	route(mux, instances, h.admitInstance)
	route(mux, operatorVersions, admitVersion)
	route(mux, profiles, admitProfile)
	route(mux, replicationSources, h.admitSource)
	return mux
}

// request is the part of an AdmissionRequest that is used. Its objects are typed,
// so that a review is decoded in one pass.
type request[T any] struct {
	UID       types.UID                 `json:"uid"`
	Namespace string                    `json:"namespace"`
	UserInfo  authenticationv1.UserInfo `json:"userInfo"`
	DryRun    bool                      `json:"dryRun"`
	Object    *T                        `json:"object"`
	OldObject *T                        `json:"oldObject"` // nil on create
}

// answer accepts a request.
type answer struct {
	patch    []operation
	warnings []string
}

// operation is one step of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// forbidden refuses a request for lack of rights.
type forbidden string

func (f forbidden) Error() string { return string(f) }

func invalid(format string, args ...any) error {
	return &plan.Refusal{Message: fmt.Sprintf(format, args...)}
}

func route[T any](mux *http.ServeMux, resource string, admit func(context.Context, *request[T]) (answer, error)) {
	mux.HandleFunc("POST /"+resource, func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxReviewBytes))
		if err != nil {
			http.Error(w, "reading the review: "+err.Error(), http.StatusBadRequest)
			return
		}
		var review struct {
			Request request[T] `json:"request"`
		}
		err = json.Unmarshal(body, &review)
		req := &review.Request
		if req.UID == "" || req.Object == nil {
			http.Error(w, "the body is not an AdmissionReview of a create or an update", http.StatusBadRequest)
			return
		}
		var result answer
		if err != nil {
			err = malformed(err)
		} else {
			result, err = admit(r.Context(), req)
		}
		response, outcome := respond(req.UID, result, err)
		if outcome == outcomeError {
			klog.FromContext(r.Context()).Error(err, "Could not admit a request", "resource", resource, "namespace", req.Namespace)
		}
		w.Header().Set("Content-Type", "application/json")
		// A failed write means that the API server has given up, and it reports that itself.
		_ = json.NewEncoder(w).Encode(&admissionv1.AdmissionReview{
			TypeMeta: metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"},
			Response: response,
		})
		if !errors.Is(err, errProbed) {
			metrics.Admission(resource, outcome, time.Since(start))
		}
	})
}

// malformed explains an object that does not decode. The API server checks its
// schema only after admission, so this is the message that the user gets.
func malformed(err error) error {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return invalid("the object is malformed (%v); compare it with `kubectl explain`", err)
	}
	field := strings.TrimPrefix(mismatch.Field, "request.object.")
	found, _, _ := strings.Cut(mismatch.Value, " ") // the rest would be the value
	if mismatch.Type.Kind() == reflect.String {
		return invalid("%s takes only strings, but holds a value of type %s; put the value in quotes", field, found)
	}
	return invalid("%s cannot hold a value of type %s; compare it with `kubectl explain`", field, found)
}

const (
	outcomeAllowed = "allowed"
	outcomeRefused = "refused"
	outcomeError   = "error"
)

func respond(uid types.UID, result answer, err error) (response *admissionv1.AdmissionResponse, outcome string) {
	response = &admissionv1.AdmissionResponse{UID: uid, Warnings: result.warnings}
	if err == nil && len(result.patch) > 0 {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		response.Patch, err = json.Marshal(result.patch)
	}
	if err == nil {
		response.Allowed = true
		return response, outcomeAllowed
	}
	status := &metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}
	response.Result = status
	refusal, refused := errors.AsType[*plan.Refusal](err)
	switch {
	case refused && refusal.Temporary:
		status.Code, status.Reason = http.StatusConflict, metav1.StatusReasonConflict
	case refused:
		status.Code, status.Reason = http.StatusUnprocessableEntity, metav1.StatusReasonInvalid
	case errors.As(err, new(forbidden)):
		status.Code, status.Reason = http.StatusForbidden, metav1.StatusReasonForbidden
	default:
		status.Code, status.Reason = http.StatusInternalServerError, metav1.StatusReasonInternalError
		status.Message += "; try again"
		return response, outcomeError
	}
	return response, outcomeRefused
}
