package instance

import (
	"fmt"
	"strings"
	"testing"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

func TestLastFirst(t *testing.T) {
	versions := map[string]string{"ConfigMap": "v1", "Secret": "v1", "Deployment": "apps/v1", "Widget": "example.com/v1"}
	// An inventory is written as KIND:TASK, and its batches as positions in it.
	for inventory, want := range map[string]string{
		"":                                  "",
		strings.Repeat("ConfigMap:1 ", 9):   "8 | 7 6 | 5 4 3 2 | 1 0",
		"Secret:1 ConfigMap:1 Deployment:1": "2 | 1 0",
		"Deployment:1 Widget:1 Widget:1 Widget:1":      "3 | 2 1 | 0",
		"Deployment:1 Widget:1 Secret:2":               "2 | 1 | 0",
		"ConfigMap:1 ConfigMap:2 ConfigMap:2 Secret:3": "3 | 2 1 | 0",
		"ConfigMap:10 ConfigMap:1 Secret:2":            "2 | 1 | 0",
		"ConfigMap: ConfigMap: ConfigMap: ConfigMap: ": "3 | 2 | 1 | 0",
	} {
		var entries []kudo.InventoryEntry
		for i, word := range strings.Fields(inventory) {
			kind, task, _ := strings.Cut(word, ":")
			entry := kudo.InventoryEntry{APIVersion: versions[kind], Kind: kind, Name: fmt.Sprint(i)}
			if task != "" {
				entry.Revision = fmt.Sprintf("run-0.0.%s.%d", task, i)
			}
			entries = append(entries, entry)
		}
		var batches []string
		for batch := range lastFirst(entries) {
			var names []string
			for _, entry := range batch {
				names = append(names, entry.Name)
			}
			batches = append(batches, strings.Join(names, " "))
		}
		if got := strings.Join(batches, " | "); got != want {
			t.Errorf("%s goes as %s, want %s", inventory, got, want)
		}
	}
}
