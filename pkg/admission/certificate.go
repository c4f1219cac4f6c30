package admission

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	registrationinformers "k8s.io/client-go/informers/admissionregistration/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"

	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/workqueue"
)

const renewalCheckInterval = 6 * time.Hour

// Certificate is the webhook's serving certificate. Replicas share it through a Secret, and
// any of them may renew it: the Secret's resourceVersion decides whose renewal counts.
type Certificate struct {
	client kubernetes.Interface
	clock  clock.PassiveClock
	host   string
	ring   atomic.Pointer[keyring]
}

// LoadCertificate reads the certificate from its Secret, making one if none fits the endpoint.
func LoadCertificate(ctx context.Context, client kubernetes.Interface, e Endpoint) (*Certificate, error) {
	return loadCertificate(ctx, client, e, clock.RealClock{})
}

func loadCertificate(ctx context.Context, client kubernetes.Interface, e Endpoint, clk clock.PassiveClock) (*Certificate, error) {
	host, err := e.host()
	if err != nil {
		return nil, err
	}
	c := &Certificate{client: client, clock: clk, host: host}
	c.ring.Store(&keyring{})
	if err := retry.OnError(retry.DefaultRetry, lostRace, func() error { return c.syncSecret(ctx) }); err != nil {
		return nil, fmt.Errorf("loading the webhook's certificate from Secret %s/%s: %w", identity.SystemNamespace, CertificateSecret, err)
	}
	return c, nil
}

// Bundle returns the certificates that the API server is to trust, in PEM.
func (c *Certificate) Bundle() []byte { return c.ring.Load().bundle() }

func (c *Certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return c.ring.Load().serving(c.clock.Now()), nil
}

// Run renews the certificate in time and keeps the webhook configuration's caBundle in
// step with it, until ctx ends. Every replica runs it.
func (c *Certificate) Run(ctx context.Context) error {
	key := cache.NewObjectName(identity.SystemNamespace, CertificateSecret)
	var queue *workqueue.Queue
	queue = workqueue.New("certificate", func(ctx context.Context, _ cache.ObjectName) error {
		queue.AddAfter(key, renewalCheckInterval)
		return c.sync(ctx)
	})
	wake := cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { queue.Add(key) },
		UpdateFunc: func(any, any) { queue.Add(key) },
		DeleteFunc: func(any) { queue.Add(key) },
	}
	informers := []cache.SharedIndexInformer{
		coreinformers.NewFilteredSecretInformer(c.client, key.Namespace, 0, nil, named(key.Name)),
		registrationinformers.NewFilteredMutatingWebhookConfigurationInformer(c.client, 0, nil, named(ConfigurationName)),
	}
	for _, informer := range informers {
		if _, err := informer.AddEventHandler(wake); err != nil {
			return err
		}
	}
	var running sync.WaitGroup
	for _, informer := range informers {
		running.Go(func() { informer.RunWithContext(ctx) })
	}
	queue.Add(key)
	queue.Run(ctx, 1)
	running.Wait()
	return nil
}

func named(name string) func(*metav1.ListOptions) {
	return func(options *metav1.ListOptions) {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
	}
}

// sync reads live: it is rare, and replicas with caches of different ages would undo each other's writes.
func (c *Certificate) sync(ctx context.Context) error {
	if err := c.syncSecret(ctx); err != nil {
		return err
	}
	configurations := c.client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	configuration, err := configurations.Get(ctx, ConfigurationName, metav1.GetOptions{})
	if err != nil {
		return utilerrors.FilterOut(err, apierrors.IsNotFound)
	}
	bundle, stale := c.Bundle(), false
	for i := range configuration.Webhooks {
		config := &configuration.Webhooks[i].ClientConfig
		stale = stale || !bytes.Equal(config.CABundle, bundle)
		config.CABundle = bundle
	}
	if stale {
		_, err = configurations.Update(ctx, configuration, metav1.UpdateOptions{})
	}
	return err
}

func (c *Certificate) syncSecret(ctx context.Context) error {
	secrets := c.client.CoreV1().Secrets(identity.SystemNamespace)
	secret, err := secrets.Get(ctx, CertificateSecret, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if missing {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: CertificateSecret}}
	} else if err != nil {
		return err
	}
	ring := parseKeyring(secret.Data)
	if len(ring) == 0 {
		ring = *c.ring.Load() // the API server already trusts these, so losing the Secret costs no downtime
	}
	if ring, err = ring.renewed(c.host, c.clock.Now()); err != nil {
		return err
	}
	if data := ring.secretData(); !maps.EqualFunc(data, secret.Data, bytes.Equal) {
		secret.Data = data
		if missing {
			_, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
		} else {
			_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
		}
		if err != nil {
			return err
		}
	}
	c.ring.Store(&ring)
	return nil
}
