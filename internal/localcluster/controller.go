package localcluster

import (
	"context"
	"errors"
)

// ControllerOptions says how to run Planwright's controller beside a cluster.
type ControllerOptions struct {
	Binary, Kubeconfig, LogFile string
	// WithoutWebhook leaves out --webhook-url.
	WithoutWebhook bool
	// WebhookAddress and HTTPAddress default to free loopback ports.
	WebhookAddress, HTTPAddress string
	Flags                       []string
}

// Controller is Planwright's controller, running as a process.
type Controller struct {
	*Process
	// Options has its addresses filled in, so starting it again gives the same controller.
	Options ControllerOptions
}

// StartController starts the controller without waiting for it.
func StartController(o ControllerOptions) (*Controller, error) {
	var webhookErr, httpErr error
	if o.WebhookAddress == "" {
		o.WebhookAddress, webhookErr = FreeAddress()
	}
	if o.HTTPAddress == "" {
		o.HTTPAddress, httpErr = FreeAddress()
	}
	if err := errors.Join(webhookErr, httpErr); err != nil {
		return nil, err
	}
	flags := []string{"--kubeconfig", o.Kubeconfig, "--http-addr", o.HTTPAddress}
	if !o.WithoutWebhook {
		flags = append(flags, "--webhook-url", "https://"+o.WebhookAddress)
	}
	process, err := StartProcess(o.LogFile, o.Binary, append(flags, o.Flags...)...)
	if err != nil {
		return nil, err
	}
	return &Controller{Process: process, Options: o}, nil
}

// Get returns the body that the controller serves at a path such as /metrics. Any status but 200 is an error.
func (c *Controller) Get(ctx context.Context, path string) (string, error) {
	return fetchText(ctx, "http://"+c.Options.HTTPAddress+path)
}

// AwaitReady waits until /readyz answers 200.
func (c *Controller) AwaitReady(ctx context.Context) error {
	return c.Await(ctx, func(ctx context.Context) error {
		_, err := c.Get(ctx, "/readyz")
		return err
	})
}
