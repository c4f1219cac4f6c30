package identity

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

const (
	// answerTTL bounds how long a revoked right still counts.
	answerTTL = 10 * time.Second
	// denialTTL bounds how long a granted right does not count yet.
	denialTTL     = 500 * time.Millisecond
	reviewTimeout = 10 * time.Second
	maxAnswers    = 8192
)

// Reviewer asks the API server what a user may do. It is safe for concurrent use.
type Reviewer struct {
	client  kubernetes.Interface
	answers *cache.LRUExpireCache
	flights singleflight.Group
}

// NewReviewer returns a Reviewer that creates SubjectAccessReviews through client.
func NewReviewer(client kubernetes.Interface) *Reviewer {
	return &Reviewer{client: client, answers: cache.NewLRUExpireCache(maxAnswers)}
}

// Allowed reports whether user may apply verb to the named object. It asks about all
// resources first, then about the resource in the namespace, and only then about the
// name, so that a burst of questions about one user costs one review.
func (r *Reviewer) Allowed(ctx context.Context, user kudo.Requester, verb string, resource schema.GroupResource, namespace, name string) (bool, error) {
	questions := []authorizationv1.ResourceAttributes{
		{Verb: verb, Group: "*", Resource: "*"},
		{Verb: verb, Group: resource.Group, Resource: resource.Resource, Namespace: namespace},
		{Verb: verb, Group: resource.Group, Resource: resource.Resource, Namespace: namespace, Name: name},
	}
	if name == "" {
		questions = questions[:2]
	}
	for i := range questions {
		// A "no" to a wide question only leads to a narrower one, so it may be kept for long.
		keepDenial := answerTTL
		if i == len(questions)-1 {
			keepDenial = denialTTL
		}
		allowed, err := r.ask(ctx, reviewSpec(user, &questions[i]), keepDenial)
		if err != nil {
			return false, fmt.Errorf("asking whether %s may %s %s: %w", user.Name, verb, resource, err)
		}
		if allowed {
			return true, nil
		}
	}
	return false, nil
}

func (r *Reviewer) ask(ctx context.Context, spec authorizationv1.SubjectAccessReviewSpec, keepDenial time.Duration) (bool, error) {
	encoded, err := json.Marshal(&spec)
	if err != nil {
		return false, err
	}
	key := string(encoded)
	if allowed, ok := r.answers.Get(key); ok {
		return allowed.(bool), nil
	}
	flight := r.flights.DoChan(key, func() (any, error) {
		// Others share this request, so it must outlive the caller who happened to start it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
		defer cancel()
		review, err := r.client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
		if err != nil {
			return false, err
		}
		ttl := keepDenial
		if review.Status.Allowed {
			ttl = answerTTL
		}
		r.answers.Add(key, review.Status.Allowed, ttl)
		return review.Status.Allowed, nil
	})
	select {
	case result := <-flight:
		return result.Val.(bool), result.Err
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func reviewSpec(user kudo.Requester, question *authorizationv1.ResourceAttributes) authorizationv1.SubjectAccessReviewSpec {
	extra := make(map[string]authorizationv1.ExtraValue, len(user.Extra))
	for key, values := range user.Extra {
		extra[key] = values
	}
	return authorizationv1.SubjectAccessReviewSpec{
		User: user.Name, UID: user.UID, Groups: user.Groups, Extra: extra, ResourceAttributes: question,
	}
}
