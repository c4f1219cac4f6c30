package userdata

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"planwright.dev/planwright/pkg/sandbox"
)

// Shorter texts are left alone: they would match line numbers and parts of words.
const shortestSecret = 4

// redact removes the values that may be secret from the message that a template gave
// "fail". The sandbox's other errors quote no data.
func redact(err error, v *Values) error {
	if !errors.As(err, new(sandbox.Failure)) {
		return err
	}
	secrets := []string{v.Token, v.HTTPProxy, v.DownloadMirror, v.CloudConfig, v.BootstrapKubeconfig, v.ContainerRuntimeConfig, v.ContainerRuntimeAuthConfig}
	for _, value := range v.RHSubscription {
		secrets = append(secrets, value)
	}
	secrets = appendLeaves(secrets, v.Extra)
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })

	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			pairs = append(pairs, strconv.Quote(secret), "[value]", secret, "[value]")
		}
	}
	return RefusedError{strings.NewReplacer(pairs...).Replace(err.Error())}
}

func appendLeaves(leaves []string, value any) []string {
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			leaves = appendLeaves(leaves, child)
		}
	case []any:
		for _, child := range value {
			leaves = appendLeaves(leaves, child)
		}
	case nil, bool:
	default:
		leaves = append(leaves, fmt.Sprint(value))
	}
	return leaves
}
