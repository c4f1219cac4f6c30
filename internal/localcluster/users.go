package localcluster

import (
	"crypto/rand"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Users that every cluster has.
const (
	AdminUser             = "admin"
	ControllerManagerUser = "system:kube-controller-manager"
)

// Superuser describes a user whom RBAC does not restrict.
func Superuser(name string) authenticationv1.UserInfo {
	return authenticationv1.UserInfo{Username: name, UID: name + "-uid", Groups: []string{"system:masters"}}
}

// Login issues a token for user, and returns a client configuration and a kubeconfig file that carry it.
// The API server sees a real user, not an impersonated one.
func (c *Cluster) Login(user authenticationv1.UserInfo) (*rest.Config, string, error) {
	token := rand.Text()
	c.tokens.users.Store(token, user)
	file, err := os.CreateTemp(c.Dir, "*.kubeconfig")
	if err != nil {
		return nil, "", err
	}
	if err := file.Close(); err != nil {
		return nil, "", err
	}
	config := c.clientConfig(token)
	return config, file.Name(), WriteKubeconfig(file.Name(), config)
}

func (c *Cluster) clientConfig(token string) *rest.Config {
	return &rest.Config{
		Host:            "https://" + c.address,
		BearerToken:     token,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.certificate},
		QPS:             -1,
	}
}

// WriteKubeconfig saves config's server, certificate authority and token as a self-contained kubeconfig.
func WriteKubeconfig(path string, config *rest.Config) error {
	const name = "planwright-local"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}

// tokenServer is the API server's authentication webhook. Unlike a token file, it takes new users without a restart.
type tokenServer struct {
	users  sync.Map // token to authenticationv1.UserInfo
	url    string
	server *http.Server
}

func startTokenServer() (*tokenServer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &tokenServer{url: "http://" + listener.Addr().String()}
	s.server = &http.Server{Handler: s, ReadHeaderTimeout: time.Minute}
	go func() { _ = s.server.Serve(listener) }() // returns when the cluster stops
	return s, nil
}

func (s *tokenServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review authenticationv1.TokenReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if user, ok := s.users.Load(review.Spec.Token); ok {
		review.Status = authenticationv1.TokenReviewStatus{Authenticated: true, User: user.(authenticationv1.UserInfo)}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // the API server retries a lost answer
}
