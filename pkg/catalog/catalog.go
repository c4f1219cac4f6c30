// Package catalog finds OperatorVersions and identifies their content.
//
// Invariants:
//   - A digest depends on the specs of a version and of all its dependencies, and on
//     nothing else, so equal content has equal digests in every cluster.
//   - A cache that lags never yields "not found" or "other content": both are checked live.
//   - What is returned is shared with the cache and must not be modified.
package catalog

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/lru"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/generated/clientset/versioned"
	listers "planwright.dev/planwright/pkg/generated/listers/kudo/v1beta1"
)

const maxCachedDigests = 16384

// Catalog reads one cluster's OperatorVersions. It is safe for concurrent use.
type Catalog struct {
	lister  listers.OperatorVersionLister
	client  versioned.Interface
	digests *lru.Cache // revision to content digest
}

// revision identifies one spec of one stored object.
type revision struct {
	uid        types.UID
	generation int64
}

// Resolved is a version together with what it depends on.
type Resolved struct {
	Version *kudo.OperatorVersion
	// Digest identifies the content of the version and of all its dependencies.
	Digest string
	// Dependencies maps the name of each direct dependency to its Digest.
	Dependencies map[string]string
	// All holds every transitive dependency, leaves first, and then Version.
	All []*kudo.OperatorVersion
}

// CycleError says that a version depends on itself.
type CycleError struct {
	// Path names the versions on the cycle. It ends where it starts.
	Path []string
}

func (e *CycleError) Error() string {
	return "dependency cycle: " + strings.Join(e.Path, " -> ")
}

// New returns a Catalog that reads from lister, and from client when that is not enough.
func New(lister listers.OperatorVersionLister, client versioned.Interface) *Catalog {
	return &Catalog{lister: lister, client: client, digests: lru.New(maxCachedDigests)}
}

// Live returns a Catalog without a cache, which reads everything through client.
func Live(client versioned.Interface) *Catalog {
	return New(listers.NewOperatorVersionLister(cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)), client)
}

// Get returns one version: from the cache, or live on a miss.
func (c *Catalog) Get(ctx context.Context, ref types.NamespacedName) (*kudo.OperatorVersion, error) {
	if version, err := c.lister.OperatorVersions(ref.Namespace).Get(ref.Name); err == nil {
		return version, nil
	}
	return c.getLive(ctx, ref)
}

func (c *Catalog) getLive(ctx context.Context, ref types.NamespacedName) (*kudo.OperatorVersion, error) {
	if ref.Name == "" || strings.ContainsAny(ref.Namespace+ref.Name, "/%") {
		// client-go would fail with an error that looks as if a retry could help.
		return nil, apierrors.NewNotFound(kudo.Resource("operatorversions"), ref.Name)
	}
	version, err := c.client.KudoV1beta1().OperatorVersions(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return version, nil
}

// Resolve returns a version with its dependencies, which live in its namespace. If want is
// set and the cache has other content, the answer comes from the API server instead; the
// caller still compares the digests. A missing version or dependency is a NotFound error.
func (c *Catalog) Resolve(ctx context.Context, ref types.NamespacedName, want string) (*Resolved, error) {
	resolved, err := c.resolve(ctx, ref, c.Get)
	if err == nil && want != "" && resolved.Digest != want {
		return c.resolve(ctx, ref, c.getLive)
	}
	return resolved, err
}

type getFunc func(context.Context, types.NamespacedName) (*kudo.OperatorVersion, error)

func (c *Catalog) resolve(ctx context.Context, ref types.NamespacedName, get getFunc) (*Resolved, error) {
	w := walk{catalog: c, get: get, namespace: ref.Namespace, digests: map[string]string{}}
	resolved, err := w.visit(ctx, ref.Name, nil)
	if err != nil {
		return nil, err
	}
	resolved.All = w.all
	return resolved, nil
}

// walk visits each version of a dependency graph once.
type walk struct {
	catalog   *Catalog
	get       getFunc
	namespace string
	digests   map[string]string
	all       []*kudo.OperatorVersion
}

func (w *walk) visit(ctx context.Context, name string, path []string) (*Resolved, error) {
	if i := slices.Index(path, name); i >= 0 {
		return nil, &CycleError{Path: append(slices.Clone(path[i:]), name)}
	}
	version, err := w.get(ctx, types.NamespacedName{Namespace: w.namespace, Name: name})
	if err != nil {
		if len(path) > 0 {
			err = fmt.Errorf("dependency of %s: %w", path[len(path)-1], err)
		}
		return nil, err
	}
	resolved := &Resolved{Version: version, Digest: w.catalog.contentDigest(version)}
	for i := range version.Spec.Tasks {
		task := &version.Spec.Tasks[i]
		if task.Kind != kudo.KudoOperatorTask {
			continue
		}
		child := task.Spec.VersionName()
		if _, visited := w.digests[child]; !visited {
			if _, err := w.visit(ctx, child, append(path, name)); err != nil {
				return nil, err
			}
		}
		if resolved.Dependencies == nil {
			resolved.Dependencies = map[string]string{}
		}
		resolved.Dependencies[child] = w.digests[child]
	}
	if resolved.Dependencies != nil {
		resolved.Digest = digest([]any{resolved.Digest, resolved.Dependencies})
	}
	w.digests[name] = resolved.Digest
	w.all = append(w.all, version)
	return resolved, nil
}

func (c *Catalog) contentDigest(version *kudo.OperatorVersion) string {
	if version.UID == "" {
		return ContentDigest(&version.Spec)
	}
	key := revision{version.UID, version.Generation}
	if sum, ok := c.digests.Get(key); ok {
		return sum.(string)
	}
	sum := ContentDigest(&version.Spec)
	c.digests.Add(key, sum)
	return sum
}

// ContentDigest identifies the content of one version alone. For a version without
// dependencies it equals Resolved.Digest.
func ContentDigest(spec *kudo.OperatorVersionSpec) string {
	return digest(spec)
}

func digest(plainData any) string {
	sum := sha256.New()
	utilruntime.Must(json.NewEncoder(sum).Encode(plainData))
	return fmt.Sprintf("sha256:%x", sum.Sum(nil))
}
