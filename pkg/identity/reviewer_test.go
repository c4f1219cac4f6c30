package identity

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

func TestReviewer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// admin may do anything, editor anything in shop, and guest may read one Secret while that is granted.
		granted, outage := false, error(nil)
		client := fake.NewClientset()
		client.PrependReactor("create", "subjectaccessreviews", func(action clienttesting.Action) (bool, runtime.Object, error) {
			review := action.(clienttesting.CreateAction).GetObject().(*authorizationv1.SubjectAccessReview)
			user, about := review.Spec.User, review.Spec.ResourceAttributes
			review.Status.Allowed = user == "admin" || user == "editor" && about.Namespace == "shop" || granted && about.Name == "a"
			return true, review, outage
		})
		reviewer := NewReviewer(client)
		expect := func(user, namespace, name string, want bool, reviews int) {
			t.Helper()
			client.ClearActions()
			got, err := reviewer.Allowed(t.Context(), kudo.Requester{Name: user}, "get", corev1.Resource("secrets"), namespace, name)
			if got != want || !errors.Is(err, outage) || len(client.Actions()) != reviews {
				t.Errorf("%s on %s/%s: got %t, %v with %d reviews; want %t with %d", user, namespace, name, got, err, len(client.Actions()), want, reviews)
			}
		}

		expect("admin", "shop", "a", true, 1)
		expect("admin", "bank", "b", true, 0)
		expect("editor", "shop", "a", true, 2)
		expect("editor", "shop", "b", true, 0)
		expect("editor", "bank", "b", false, 2)
		expect("guest", "shop", "a", false, 3)

		granted = true
		time.Sleep(2 * denialTTL) // in the bubble's time
		expect("guest", "shop", "a", true, 1)
		granted = false
		time.Sleep(2 * answerTTL)
		expect("guest", "shop", "a", false, 3)

		outage = errors.New("unavailable")
		expect("admin", "shop", "a", false, 1)
		outage = nil
		expect("admin", "shop", "a", true, 1)
	})
}
