package manager

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/workqueue"
)

// recordEvents records one Event for each Instance named, then stops in an orderly way.
// It returns the Instances of the creates that were tried. answer decides each.
func recordEvents(t *testing.T, instances []string, recorded func(), answer func(instance string) error) (tried []string) {
	client := fake.NewClientset()
	client.PrependReactor("create", "events", func(action clienttesting.Action) (bool, runtime.Object, error) {
		event := action.(clienttesting.CreateAction).GetObject().(*corev1.Event)
		tried = append(tried, event.InvolvedObject.Name)
		return true, event, answer(event.InvolvedObject.Name)
	})
	ctx, drain := context.WithCancelCause(t.Context())
	writer := newEventWriter(client.CoreV1())
	stop := writer.start(ctx)
	for _, name := range instances {
		writer.recorder.Event(&kudo.Instance{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}}, corev1.EventTypeNormal, "PlanStarted", "")
		synctest.Wait()
	}
	recorded()
	drain(workqueue.ErrDrain)
	stop()
	return tried
}

func TestEventsWaitForASlowServerInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		names := make([]string, 2500) // more than client-go's broadcaster holds
		for i := range names {
			names[i] = fmt.Sprint("web-", i)
		}
		server := make(chan error)
		tried := recordEvents(t, names, func() { close(server) }, func(string) error { return <-server })
		if !slices.Equal(tried, names) {
			t.Errorf("wrote %d of %d Events, or out of order", len(tried), len(names))
		}
	})
}

func TestEventsAreRetriedUnlessRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := map[string]error{
			"throttled": apierrors.NewTooManyRequests("", 1),
			"cut-off":   errors.New("connection reset"),
			"refused":   apierrors.NewForbidden(corev1.Resource("events"), "", errors.New("the namespace is being deleted")),
		}
		tried := recordEvents(t, []string{"throttled", "refused", "cut-off"}, func() {}, func(instance string) error {
			defer delete(answers, instance)
			return answers[instance]
		})
		if want := []string{"throttled", "throttled", "refused", "cut-off", "cut-off"}; !slices.Equal(tried, want) {
			t.Errorf("tried %q, want %q", tried, want)
		}
	})
}
