package inspectcmd

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"planwright.dev/planwright/internal/cli/fakecluster"
	"planwright.dev/planwright/pkg/generated/clientset/versioned"
)

// serveTwoPages serves the Instances "a" and "b", one a page, and nothing else.
func serveTwoPages(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	name, next := "a", "more"
	if r.FormValue("continue") == next {
		name, next = "b", ""
	}
	object := fmt.Sprintf(`{"apiVersion":"kudo.dev/v1beta1","kind":"Instance","metadata":{"name":%q,"namespace":"shop","managedFields":[{}]},"spec":{"new":"<x>"}}`, name)
	switch {
	case strings.HasSuffix(r.URL.Path, "/instances/a"):
		fmt.Fprint(w, object)
	case r.FormValue("limit") == "":
		http.NotFound(w, r)
	case !strings.HasSuffix(r.URL.Path, "/instances"):
		fmt.Fprint(w, `{}`)
	case strings.Contains(r.Header.Get("Accept"), "as=Table"):
		if r.FormValue("includeObject") == "None" {
			object = "null"
		}
		fmt.Fprintf(w, `{"metadata":{"continue":%q},"columnDefinitions":[{"name":"Name"},{"name":"Ready"},{"name":"Message","priority":1}],
			"rows":[{"cells":[%q,null,"two\nlines"],"object":%s}]}`, next, name, object)
	default:
		fmt.Fprintf(w, `{"metadata":{"continue":%q},"items":[%s]}`, next, object)
	}
}

func TestGet(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(serveTwoPages))
	defer server.Close()
	const document = "apiVersion: kudo.dev/v1beta1\nkind: Instance\nmetadata:\n  name: %s\n  namespace: shop\nspec:\n  new: <x>\n"
	for command, want := range map[string]fakecluster.Expect{
		"instances":                       {Out: "NAME   READY\na      -\nb      -\n"},
		"instances.kudo.dev --no-headers": {Out: "a   -\nb   -\n"},
		"Instance -A -o wide":             {Out: "NAMESPACE   NAME   READY   MESSAGE\nshop        a      -       two lines\nshop        b "},
		"all -o name":                     {Out: "instance.kudo.dev/a\ninstance.kudo.dev/b\n"},
		"instances -o yaml":               {Out: fmt.Sprintf(document+"---\n"+document, "a", "b")},
		"instances -o json":               {Out: "      \"new\": \"<x>\"\n    }\n  },\n  {\n    \"apiVersion\""},
		"instance a -o json":              {Out: "{\n  \"apiVersion\": \"kudo.dev/v1beta1\",\n"},
		"operators -o json":               {Out: "[]\n"},
		"operators":                       {Out: "No operators found in namespace shop.\n"},
		"instance.kudo.dev/a -o json":     {Out: "{\n  \"apiVersion\": \"kudo.dev/v1beta1\",\n"},
		"operators,instances -o name":     {Out: "instance.kudo.dev/a\ninstance.kudo.dev/b\n"},
		"instance/a instance/c -o json":   {Err: "could not find"},
		"instance/a operator/b":           {Err: `"operator/b" must start with instance/`},
		"instance/":                       {Err: "a name is empty"},
		"instance c":                      {Err: "could not find"},
		"instance a -A":                   {Err: "cannot be combined"},
		"pods":                            {Err: `cannot list "pods"`},
		"":                                {Err: "say what to list"},
	} {
		t.Run(command, func(t *testing.T) {
			w := fakecluster.New(t)
			w.Env.Clients.Kudo = versioned.NewForConfigOrDie(&rest.Config{Host: server.URL})
			w.Check(w.Run(Commands, strings.Fields("get "+command)...), want)
		})
	}
}
