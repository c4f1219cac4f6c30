package inspectcmd

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"planwright.dev/planwright/deploy"
	"planwright.dev/planwright/internal/cli/fakecluster"
	"planwright.dev/planwright/pkg/redact"
)

func checkFiles(t *testing.T, folder fs.FS, files map[string]string) {
	t.Helper()
	for name, want := range files {
		if text, err := fs.ReadFile(folder, name); !strings.Contains(string(text), want) {
			t.Errorf("%s lacks %q (%v):\n%s", name, want, err, text)
		}
	}
}

func TestCollectSavesTheController(t *testing.T) {
	meta := metav1.ObjectMeta{Namespace: deploy.Namespace, Name: deploy.Name, Labels: map[string]string{"app": "controller"}}
	restarted := corev1.ContainerStatus{Name: "main", RestartCount: 1, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}
	w := fakecluster.New(t, fakecluster.Instance(),
		&appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: meta.Labels}}},
		&corev1.Pod{ObjectMeta: meta, Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{restarted}}})
	dir := filepath.Join(t.TempDir(), "new", "diag")
	w.Check(w.Run(Commands, "diagnostics", "collect", "--instance", "db", "-O", dir), fakecluster.Expect{Out: "not everything could be read"})
	checkFiles(t, os.DirFS(dir), map[string]string{
		"controller/deployment.yaml":                                     "app: controller",
		"controller/pods/planwright-system/planwright/main.log":          "fake logs",
		"controller/pods/planwright-system/planwright/main.previous.log": "fake logs",
		errorsFile: "OperatorVersion shop/db-1.0.0: it does not exist",
	})
}

func TestALogIsMaskedAndKeptWhenItBreaksOff(t *testing.T) {
	folder, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = folder.Close() }()
	b := &bundle{folder: folder, masker: redact.New("hunter2")}
	b.write("app.log", iotest.OneByteReader(io.MultiReader(strings.NewReader("login hunter2\nlast"), iotest.ErrReader(errors.New("reset")))))
	if err := b.finish(); err != nil {
		t.Fatal(err)
	}
	checkFiles(t, folder.FS(), map[string]string{"app.log": "login (hidden 1)\nlast", errorsFile: "the end of app.log: reset"})
}
