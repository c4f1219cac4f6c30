package userdata

import (
	"errors"
	"fmt"

	"planwright.dev/planwright/pkg/redact"
	"planwright.dev/planwright/pkg/sandbox"
)

// withoutSecrets removes the values that may be secret from the message that a template
// gave "fail". The sandbox's other errors quote no data.
func withoutSecrets(err error, v *Values) error {
	if !errors.As(err, new(sandbox.Failure)) {
		return err
	}
	secrets := []string{v.Token, v.HTTPProxy, v.DownloadMirror, v.CloudConfig, v.BootstrapKubeconfig, v.ContainerRuntimeConfig, v.ContainerRuntimeAuthConfig}
	for _, value := range v.RHSubscription {
		secrets = append(secrets, value)
	}
	for _, leaf := range redact.Leaves(v.Extra) {
		if _, isSwitch := leaf.(bool); leaf != nil && !isSwitch {
			secrets = append(secrets, fmt.Sprint(leaf))
		}
	}
	return RefusedError{redact.Message(err.Error(), "[value]", secrets)}
}
