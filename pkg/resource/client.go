package resource

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"

	"planwright.dev/planwright/internal/nested"
)

var (
	// ErrExists means that an object to be created is already there.
	ErrExists = errors.New("already exists")
	// ErrGone means that an object to be updated was deleted, or replaced by another of its name.
	ErrGone = errors.New("was deleted or replaced")
)

// createOnlyVersion is a resourceVersion that no object has. The server ignores
// it when it creates, and answers with a conflict when the object exists.
const createOnlyVersion = "1"

// Client reads and writes objects of any kind. It is safe for concurrent use.
type Client struct {
	dynamic dynamic.Interface
	hashKey []byte
}

// NewClient returns a Client. The key signs AppliedHashAnnotation; a caller that
// only reads and dry-runs may pass nil.
func NewClient(client dynamic.Interface, hashKey []byte) *Client {
	return &Client{dynamic: client, hashKey: hashKey}
}

// Applied is the outcome of a write.
type Applied struct {
	// Object is the server's answer.
	Object *unstructured.Unstructured
	// Warnings name what had to be left out of the manifest.
	Warnings []string
}

func (c *Client) resource(kind Kind, namespace string) dynamic.ResourceInterface {
	if !kind.Namespaced {
		return c.dynamic.Resource(kind.Resource)
	}
	return c.dynamic.Resource(kind.Resource).Namespace(namespace)
}

// Get reads an object from the server. It returns nil if there is none.
func (c *Client) Get(ctx context.Context, kind Kind, namespace, name string) (*unstructured.Unstructured, error) {
	obj, err := c.resource(kind, namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", Describe(kind.Kind, namespace, name), err)
	}
	return obj, nil
}

// Create creates the object, or fails with ErrExists and changes nothing.
func (c *Client) Create(ctx context.Context, kind Kind, desired *unstructured.Unstructured) (Applied, error) {
	return c.create(ctx, kind, desired, nil)
}

func (c *Client) create(ctx context.Context, kind Kind, desired *unstructured.Unstructured, dryRun []string) (Applied, error) {
	manifest := normalize(desired)
	if err := checkManifest(manifest); err != nil {
		return Applied{}, err
	}
	if dryRun == nil {
		annotate(manifest, AppliedHashAnnotation, hashOf(c.hashKey, manifest))
	}
	manifest.SetResourceVersion(createOnlyVersion)
	applied, err := c.apply(ctx, kind, manifest, dryRun)
	if isConflictOn(err, manifest) || apierrors.IsAlreadyExists(err) {
		return Applied{}, fmt.Errorf("%s %w", describe(manifest), ErrExists)
	}
	return applied, classify(err, manifest)
}

// DryRun returns what Update would give, or Create if live is nil, and changes
// nothing. With a nil live and an object of that name in the way, it tells
// whether Create would succeed once that one is deleted.
func (c *Client) DryRun(ctx context.Context, kind Kind, desired, live *unstructured.Unstructured) (Applied, error) {
	if live != nil {
		return c.update(ctx, update{kind: kind, desired: desired, dryRun: dryRunAll}, live)
	}
	applied, err := c.create(ctx, kind, desired, dryRunAll)
	if !errors.Is(err, ErrExists) {
		return applied, err
	}
	manifest := normalize(desired)
	if err := c.validate(ctx, kind, manifest); err != nil {
		return Applied{}, classify(err, manifest)
	}
	return Applied{Object: manifest}, nil
}

// CheckCreate reports whether Create would succeed once the object that has the
// name is deleted. Call it before deleting an object in order to replace it.
func (c *Client) CheckCreate(ctx context.Context, kind Kind, desired *unstructured.Unstructured) error {
	_, err := c.DryRun(ctx, kind, desired, nil)
	return err
}

var dryRunAll = []string{metav1.DryRunAll}

// validate asks whether a plain create would accept the manifest, were its name
// free. The server validates before it looks for the name.
func (c *Client) validate(ctx context.Context, kind Kind, manifest *unstructured.Unstructured) error {
	fresh := &unstructured.Unstructured{Object: nested.AsMap(nested.Clone(manifest.Object))}
	fresh.SetUID("")
	fresh.SetResourceVersion("")
	_, err := c.resource(kind, fresh.GetNamespace()).Create(ctx, fresh, metav1.CreateOptions{
		DryRun: dryRunAll, FieldManager: FieldManager, FieldValidation: metav1.FieldValidationIgnore,
	})
	if err == nil || apierrors.IsAlreadyExists(err) {
		return nil
	}
	// The object that is there holds its own addresses, ports and share of a quota.
	if message := err.Error(); strings.Contains(message, "already allocated") || strings.Contains(message, "exceeded quota") {
		return nil
	}
	return err
}

// Delete deletes the object if it has the UID, or whichever it is if the UID is
// blank. An object that is gone, or is another by now, is a success.
func (c *Client) Delete(ctx context.Context, kind Kind, namespace, name string, uid types.UID, policy metav1.DeletionPropagation) error {
	return c.delete(ctx, kind, namespace, name, uid, metav1.DeleteOptions{PropagationPolicy: &policy})
}

func (c *Client) delete(ctx context.Context, kind Kind, namespace, name string, uid types.UID, options metav1.DeleteOptions) error {
	if uid != "" {
		options.Preconditions = &metav1.Preconditions{UID: &uid}
	}
	err := c.resource(kind, namespace).Delete(ctx, name, options)
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) && strings.Contains(err.Error(), "UID") {
		return nil
	}
	if kind.GroupKind() == SecretKind {
		err = withoutAdmissionReason(err)
	}
	return fmt.Errorf("deleting %s: %w", Describe(kind.Kind, namespace, name), err)
}

// patch sends a JSON merge patch that holds only for this very object.
func (c *Client) patch(ctx context.Context, kind Kind, obj *unstructured.Unstructured, patch map[string]any, dryRun []string) (*unstructured.Unstructured, error) {
	nested.EnsureMap(patch, "metadata")["uid"] = obj.GetUID()
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	options := metav1.PatchOptions{FieldManager: FieldManager, DryRun: dryRun}
	return c.resource(kind, obj.GetNamespace()).Patch(ctx, obj.GetName(), types.MergePatchType, body, options)
}

func annotate(obj *unstructured.Unstructured, key, value string) {
	nested.EnsureMap(obj.Object, "metadata", "annotations")[key] = value
}
