package admission

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"time"

	"k8s.io/klog/v2"
)

// Serve answers the API server on listener until ctx ends, and then finishes the reviews in flight.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, certificate *Certificate) error {
	const timeout = timeoutSeconds * time.Second
	server := &http.Server{
		Handler:      handler,
		TLSConfig:    &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: certificate.get},
		ReadTimeout:  timeout,
		WriteTimeout: timeout,
		// Longer than the API server's 90 s, so that it never writes to a connection that we are closing.
		IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return context.WithoutCancel(ctx) },
		ErrorLog:    klog.NewStandardLogger("INFO"),
		Protocols:   new(http.Protocols),
	}
	// HTTP/2 costs more per review, and pins all of an API server's reviews to one replica.
	server.Protocols.SetHTTP1(true)

	failed := make(chan error, 1)
	go func() { failed <- server.ServeTLS(listener, "", "") }()
	select {
	case err := <-failed:
		return fmt.Errorf("serving the webhook: %w", err)
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	// A connection that was opened and never used holds Shutdown up, and is no failure.
	if server.Shutdown(drain) != nil {
		return server.Close()
	}
	return nil
}
