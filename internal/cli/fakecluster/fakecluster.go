// Package fakecluster runs the CLI's verbs against fake clientsets.
package fakecluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	kubefake "k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"planwright.dev/planwright/internal/cli/env"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	kudofake "planwright.dev/planwright/pkg/generated/clientset/versioned/fake"
)

// Namespace is the one that verbs run in.
const Namespace = "shop"

// World is a fake cluster, and what verbs have printed and written.
type World struct {
	Env         *env.Env
	Kube        *kubefake.Clientset
	Kudo        *kudofake.Clientset
	Out, ErrOut strings.Builder

	t      *testing.T
	mu     sync.Mutex
	writes []string
}

// New returns a World that holds the objects.
func New(t *testing.T, objects ...runtime.Object) *World {
	t.Helper()
	var ours, builtIn []runtime.Object
	for _, object := range objects {
		switch object.(type) {
		case *kudo.Instance, *kudo.OperatorVersion, *kudo.Operator:
			ours = append(ours, object)
		default:
			builtIn = append(builtIn, object)
		}
	}
	w := &World{t: t, Kube: kubefake.NewClientset(builtIn...), Kudo: kudofake.NewSimpleClientset(ours...)}
	w.Kube.PrependReactor("*", "*", w.record)
	w.Kudo.PrependReactor("*", "*", w.record)

	w.Env = env.New("kubectl-planwright", genericiooptions.IOStreams{Out: &w.Out, ErrOut: &w.ErrOut})
	w.Env.HomeDir = Folder(t, map[string]string{"kubeconfig": ""})
	w.Env.Flags.KubeConfig, w.Env.Flags.Namespace = new(filepath.Join(w.Env.HomeDir, "kubeconfig")), new(Namespace)
	w.Env.Clients = env.Clients{Kube: w.Kube, Kudo: w.Kudo}
	return w
}

// record notes a write. It answers a dry run itself, which the fakes would carry out.
func (w *World) record(action clienttesting.Action) (bool, runtime.Object, error) {
	var detail string
	switch a := action.(type) {
	case clienttesting.CreateActionImpl:
		if len(a.CreateOptions.DryRun) > 0 {
			return true, a.Object, nil
		}
		detail = a.Object.(metav1.Object).GetName()
	case clienttesting.PatchActionImpl:
		detail = a.Name + " " + string(a.Patch)
	case clienttesting.DeleteActionImpl:
		if len(a.DeleteOptions.DryRun) > 0 {
			return true, nil, nil
		}
		if detail = a.Name; a.DeleteOptions.PropagationPolicy != nil {
			detail += " " + string(*a.DeleteOptions.PropagationPolicy)
		}
	case clienttesting.UpdateActionImpl:
		detail = a.Object.(metav1.Object).GetName()
	default:
		return false, nil, nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writes = append(w.writes, fmt.Sprintf("%s %s %s", action.GetVerb(), action.GetResource().Resource, detail))
	return false, nil, nil
}

// Fail makes the next requests of a kind fail with the errors, one each. They do not count as writes.
func (w *World) Fail(verb, resource string, errs ...error) {
	w.Kudo.PrependReactor(verb, resource, func(clienttesting.Action) (bool, runtime.Object, error) {
		if len(errs) == 0 {
			return false, nil, nil
		}
		err := errs[0]
		errs = errs[1:]
		return true, nil, err
	})
}

// Run runs one command line.
func (w *World) Run(commands func(*env.Env) []*cobra.Command, args ...string) error {
	root := &cobra.Command{Use: "kubectl-planwright", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(commands(w.Env)...)
	root.SetArgs(args)
	return root.ExecuteContext(w.t.Context())
}

// Expect is what a command line must do.
type Expect struct {
	// Writes lists every write, as "VERB RESOURCE NAME", followed by a patch or a propagation policy.
	Writes []string
	// Out is part of what it prints on the two streams, and Err part of its error. Without Err it must succeed.
	Out, Err string
}

// Check compares the outcome of Run with what is expected.
func (w *World) Check(err error, want Expect) {
	w.t.Helper()
	if (err != nil) != (want.Err != "") || err != nil && !strings.Contains(err.Error(), want.Err) {
		w.t.Errorf("error = %v, want %q", err, want.Err)
	}
	if got, want := strings.Join(w.writes, "\n"), strings.Join(want.Writes, "\n"); got != want {
		w.t.Errorf("writes:\n%s\nwant:\n%s", got, want)
	}
	if printed := w.Out.String() + w.ErrOut.String(); !strings.Contains(printed, want.Out) {
		w.t.Errorf("printed:\n%s\nwant it to contain:\n%s", printed, want.Out)
	}
}

// Instance returns the admitted, idle Instance "db" of version db-1.0.0, with the edits made.
func Instance(edits ...func(*kudo.Instance)) *kudo.Instance {
	instance := &kudo.Instance{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: "db", UID: "db-uid", Generation: 1},
		Spec:       kudo.InstanceSpec{OperatorVersion: corev1.ObjectReference{Name: "db-1.0.0"}, RequestedBy: &kudo.Requester{Name: "alice"}},
		Status:     kudo.InstanceStatus{ObservedGeneration: 1},
	}
	for _, edit := range edits {
		edit(instance)
	}
	return instance
}

// Folder writes files into a new temporary folder, and returns its path.
func Folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
