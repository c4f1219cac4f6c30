package replication

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

var yamlLine = regexp.MustCompile(`yaml: line (\d+):`)

// parseKubeconfig refuses whatever would make the controller run a program or read one of
// its own files, such as its token. Its errors quote no credential.
func parseKubeconfig(text []byte) (*rest.Config, error) {
	kubeconfig, err := clientcmd.Load(text)
	if err != nil {
		if line := yamlLine.FindStringSubmatch(err.Error()); line != nil {
			return nil, fmt.Errorf("it is not valid YAML near line %s", line[1])
		}
		return nil, errors.New("it is not a kubeconfig of apiVersion v1 and kind Config")
	}
	if err := checkSelfContained(kubeconfig); err != nil {
		return nil, err
	}
	if names := slices.Collect(maps.Keys(kubeconfig.Contexts)); kubeconfig.CurrentContext == "" && len(names) == 1 {
		kubeconfig.CurrentContext = names[0]
	}
	context := kubeconfig.Contexts[kubeconfig.CurrentContext]
	if context == nil {
		return nil, fmt.Errorf("its current-context, %q, is none of its %d contexts", kubeconfig.CurrentContext, len(kubeconfig.Contexts))
	}
	if cluster := kubeconfig.Clusters[context.Cluster]; cluster == nil || cluster.Server == "" {
		return nil, fmt.Errorf("it has no server for cluster %q", context.Cluster)
	}
	config, err := clientcmd.NewDefaultClientConfig(*kubeconfig, &clientcmd.ConfigOverrides{}).ClientConfig()
	if err != nil {
		// client-go's message may quote a proxy's URL, with its password.
		return nil, errors.New("its current context is not valid; `kubectl version` with that file says why")
	}
	return config, nil
}

func checkSelfContained(kubeconfig *clientcmdapi.Config) error {
	for _, name := range slices.Sorted(maps.Keys(kubeconfig.AuthInfos)) {
		switch user := kubeconfig.AuthInfos[name]; {
		case user.Exec != nil:
			return fmt.Errorf("user %q has an exec plugin, which is not allowed", name)
		case user.AuthProvider != nil:
			return fmt.Errorf("user %q has an auth provider, which is not allowed", name)
		case user.TokenFile != "" || user.ClientCertificate != "" || user.ClientKey != "":
			return fmt.Errorf("user %q has a file path, which is not allowed", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(kubeconfig.Clusters)) {
		if kubeconfig.Clusters[name].CertificateAuthority != "" {
			return fmt.Errorf("cluster %q has a file path, which is not allowed", name)
		}
	}
	return nil
}
