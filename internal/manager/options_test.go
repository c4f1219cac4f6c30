package manager

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
)

func TestSettle(t *testing.T) {
	laptop, pod := connection{namespace: "dev"}, connection{inPod: true}
	for name, row := range map[string]struct {
		options    Options
		connection connection
		// want is the mode, the namespace served, the two addresses and the election, or else part of the error.
		want string
	}{
		"in a pod":              {Options{}, pod, "in a cluster||:9443|:8080|true"},
		"in a pod, alone":       {Options{LeaderElect: new(false), Namespace: "a"}, pod, "in a cluster|a|:9443|:8080|false"},
		"no flags":              {Options{}, laptop, "local, without a webhook|dev||127.0.0.1:0|false"},
		"another namespace":     {Options{Namespace: "a"}, laptop, "local, without a webhook|a||127.0.0.1:0|false"},
		"webhook":               {Options{WebhookURL: "https://127.0.0.1:9443/"}, laptop, "local, with a webhook||127.0.0.1:9443|127.0.0.1:0|false"},
		"webhook on IPv6":       {Options{WebhookURL: "https://[::1]"}, laptop, "local, with a webhook||[::1]:443|127.0.0.1:0|false"},
		"webhook behind tunnel": {Options{WebhookURL: "https://example.com", WebhookAddr: ":1"}, laptop, "local, with a webhook||:1|127.0.0.1:0|false"},
		"plain HTTP":            {Options{WebhookURL: "http://127.0.0.1:9443"}, laptop, "must have the form https://HOST:PORT"},
		"no scheme":             {Options{WebhookURL: "127.0.0.1:9443"}, laptop, "must have the form https://HOST:PORT"},
		"a path":                {Options{WebhookURL: "https://127.0.0.1:9443/admit"}, laptop, "must have the form https://HOST:PORT"},
		"any port":              {Options{WebhookURL: "https://127.0.0.1:0"}, laptop, "must have the form https://HOST:PORT"},
		"address without URL":   {Options{WebhookAddr: ":9443"}, laptop, "--webhook-addr needs --webhook-url"},
		"two namespaces":        {Options{Namespace: "a,b"}, laptop, "must name one namespace"},
		"no workers":            {Options{Workers: -1}, laptop, "at least 1"},
	} {
		row.options.Workers = cmp.Or(row.options.Workers, 1)
		s, err := settle(row.options, row.connection)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s|%s|%s|%s|%t", s.mode, s.Namespace, s.WebhookAddr, s.HTTPAddr, *s.LeaderElect)
		}
		if !strings.Contains(got, row.want) {
			t.Errorf("%s: got %q, want %q", name, got, row.want)
		}
	}
}
