package record

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	corev1informers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	corev1listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/lru"

	"planwright.dev/planwright/internal/wire"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/identity"
)

const (
	byInstance = "instance"
	// decodedRecords is how many records stay decoded. The rest stay compressed.
	decodedRecords = 128
)

// Store reads records from a cache that is never behind its own writes.
type Store struct {
	client   kubernetes.Interface
	key      identity.Key
	informer corev1informers.SecretIndexInformer
	lister   corev1listers.SecretLister
	decoded  *lru.Cache

	mu sync.Mutex
	// ahead holds the writes that the informer has yet to see.
	ahead map[types.UID]version
}

// version is a record, and the resourceVersion of its head.
type version struct {
	resourceVersion string
	record          *Record
}

// NewStore returns a Store for one namespace, or for all. It calls changed with
// the Instance whose record someone else has edited or deleted.
func NewStore(client kubernetes.Interface, namespace string, key identity.Key, changed func(cache.ObjectName)) (*Store, error) {
	informer := corev1informers.NewTypedFilteredSecretInformer(client, namespace, 0,
		corev1informers.SecretIndexers{byInstance: func(s *corev1.Secret) ([]string, error) { return []string{s.Labels[Label]}, nil }},
		func(options *metav1.ListOptions) { options.LabelSelector = Label })
	s := &Store{
		client: client, key: key, informer: informer, lister: corev1listers.NewSecretLister(informer.GetIndexer()),
		decoded: lru.New(decodedRecords), ahead: map[types.UID]version{},
	}
	if err := informer.SetTransform(wire.DropManagedFields); err != nil {
		return nil, err
	}
	wake := func(secret *corev1.Secret) {
		if secret == nil || s.caughtUp(secret) {
			return
		}
		if owner := metav1.GetControllerOfNoCopy(secret); owner != nil {
			changed(cache.NewObjectName(secret.Namespace, owner.Name))
		}
	}
	_, err := informer.AddTypedEventHandler(corev1informers.SecretHandlerFuncs{
		AddFunc:    func(secret *corev1.Secret) { s.caughtUp(secret) },
		UpdateFunc: func(_, secret *corev1.Secret) { wake(secret) },
		DeleteFunc: func(deleted corev1informers.DeletedSecret) { wake(deleted.OptionalObj) },
	})
	return s, err
}

// Run fills the cache until ctx is done.
func (s *Store) Run(ctx context.Context) { s.informer.RunWithContext(ctx) }

// HasSyncedChecker is done once the cache has been filled.
func (s *Store) HasSyncedChecker() cache.DoneChecker { return s.informer.HasSyncedChecker() }

// caughtUp lets go of a write that the informer has seen, and reports whether secret is its echo.
func (s *Store) caughtUp(secret *corev1.Secret) bool {
	uid := types.UID(secret.Labels[Label])
	s.mu.Lock()
	defer s.mu.Unlock()
	written, ok := s.ahead[uid]
	if ok && s.hasSeen(written) {
		delete(s.ahead, uid)
	}
	return ok && written.resourceVersion == secret.ResourceVersion
}

func (s *Store) hasSeen(v version) bool {
	order, err := resourceversion.CompareResourceVersion(s.informer.GetStore().LastStoreSyncResourceVersion(), v.resourceVersion)
	return err == nil && order >= 0
}

// latest returns the newest known version, whose record is nil if it is not decoded.
func (s *Store) latest(instance *kudo.Instance) (version, bool) {
	s.mu.Lock()
	written, ok := s.ahead[instance.UID]
	s.mu.Unlock()
	if ok && !s.hasSeen(written) {
		return written, true
	}
	head, err := s.lister.Secrets(instance.Namespace).Get(SecretName(instance))
	if err != nil {
		return version{}, false
	}
	if cached, ok := s.decoded.Get(instance.UID); ok && cached.(version).resourceVersion == head.ResourceVersion {
		return cached.(version), true
	}
	return version{resourceVersion: head.ResourceVersion}, true
}

// Get returns an Instance's record from the cache, or ErrLost.
func (s *Store) Get(instance *kudo.Instance) (*Record, error) {
	v, ok := s.latest(instance)
	if !ok {
		return nil, ErrLost
	}
	if v.record == nil {
		var err error
		if v.record, err = s.open(instance, s.lister.Secrets(instance.Namespace).Get); err != nil {
			return nil, err
		}
		s.decoded.Add(instance.UID, v)
	}
	return v.record, nil
}

// Read is Get from the API server, for when a stale answer would do harm.
func (s *Store) Read(ctx context.Context, instance *kudo.Instance) (*Record, error) {
	return s.open(instance, live(ctx, s.client.CoreV1().Secrets(instance.Namespace)))
}

func (s *Store) open(instance *kudo.Instance, get getter) (*Record, error) {
	joined, err := join(instance, get)
	if err != nil {
		return nil, err
	}
	return joined.open(s.key, instance)
}

// Put replaces an Instance's record. The caller must not modify r afterwards.
func (s *Store) Put(ctx context.Context, instance *kudo.Instance, r *Record) error {
	content, err := encode(r)
	if err != nil {
		return err
	}
	signed := sealed{format: format, content: content}
	signed.signature = signed.sum(s.key, instance)
	head, parts := signed.split(instance)

	secrets := s.client.CoreV1().Secrets(instance.Namespace)
	for _, part := range parts {
		if _, err := secrets.Create(ctx, part, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("writing the record: %w", err)
		}
	}
	previous, _ := s.latest(instance)
	head.ResourceVersion = previous.resourceVersion
	if head, err = writeHead(ctx, secrets, head); err != nil {
		return fmt.Errorf("writing the record: %w", err)
	}

	written := version{head.ResourceVersion, r}
	s.decoded.Add(instance.UID, written)
	s.mu.Lock()
	if !s.hasSeen(written) {
		s.ahead[instance.UID] = written
	}
	s.mu.Unlock()
	s.dropParts(ctx, instance, append(parts, head))
	return nil
}

// writeHead writes over the version that head names. It replaces a Secret that was
// altered so that the cache cannot see it, or so that it cannot be updated.
func writeHead(ctx context.Context, secrets corev1client.SecretInterface, head *corev1.Secret) (*corev1.Secret, error) {
	var written *corev1.Secret
	var err error
	if head.ResourceVersion == "" {
		written, err = secrets.Create(ctx, head, metav1.CreateOptions{})
	} else {
		written, err = secrets.Update(ctx, head, metav1.UpdateOptions{})
	}
	if !apierrors.IsAlreadyExists(err) && !apierrors.IsInvalid(err) {
		return written, err
	}
	found, getErr := secrets.Get(ctx, head.Name, metav1.GetOptions{})
	if getErr != nil {
		return nil, getErr
	}
	if _, watched := found.Labels[Label]; watched && apierrors.IsAlreadyExists(err) {
		return nil, apierrors.NewConflict(corev1.Resource("secrets"), head.Name, err)
	}
	if err := secrets.Delete(ctx, head.Name, *metav1.NewPreconditionDeleteOptions(string(found.UID))); err != nil {
		return nil, err
	}
	head.ResourceVersion = ""
	return secrets.Create(ctx, head, metav1.CreateOptions{})
}

// dropParts deletes the parts of earlier records. One that it misses goes at the
// next Put, or with the Instance.
func (s *Store) dropParts(ctx context.Context, instance *kudo.Instance, current []*corev1.Secret) {
	cached, _ := s.informer.GetTypedIndexer().ByTypedIndex(byInstance, string(instance.UID))
	for _, secret := range cached {
		inUse := slices.ContainsFunc(current, func(c *corev1.Secret) bool { return c.Name == secret.Name })
		if !inUse && secret.Type == secretType && secret.Namespace == instance.Namespace {
			_ = s.client.CoreV1().Secrets(secret.Namespace).Delete(ctx, secret.Name, *metav1.NewPreconditionDeleteOptions(string(secret.UID)))
		}
	}
}
