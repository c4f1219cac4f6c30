package localcluster

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"
)

func TestAwaitReportsWhyAProgramEnded(t *testing.T) {
	process, err := StartProcess(filepath.Join(t.TempDir(), "log"), "sh", "-c", "echo unknown flag >&2; exit 3")
	if err != nil {
		t.Fatal(err)
	}
	err = process.Await(t.Context(), func(context.Context) error { return errors.New("connection refused") })
	for _, want := range []string{"exit status 3", "unknown flag"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want one with %q", err, want)
		}
	}
}
